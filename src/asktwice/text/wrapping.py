def visible_text(reply: str) -> str:
    return reply.rpartition("</think>")[2].partition("<think>")[0].strip()
