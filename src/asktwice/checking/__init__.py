"""The main job: cut a reply into claims, check each, and decide."""
