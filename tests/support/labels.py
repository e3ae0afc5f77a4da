"""Invented drug labels in openFDA's shape."""


def label(generic, brand=None, route="ORAL", date="20250101", dosage=None, **sections):
    names = {"generic_name": [generic], "brand_name": [brand or generic], "route": [route]}
    sections |= {"dosage_and_administration": dosage} if dosage else {}
    texts = {name: [text] for name, text in sections.items()}
    return {"set_id": f"{brand or generic}-{route}-{date}", "effective_time": date, "openfda": names, **texts}
