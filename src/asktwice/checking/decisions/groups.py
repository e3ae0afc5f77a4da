"""The methods that the built-in rule reads, and the word that names them all."""

BUILT_IN = "built-in"
OF_OPTIONS = (("option-shuffle-soft", "option-shuffle"), ("option-probability",))
"""Each group shares its calls. The rule reads the first method that has a score."""
OF_SOURCES = (("claim-support",),)
OF_CLAIMS = (*OF_SOURCES, ("claim-belief",))
ALTERNATIVES = (*OF_OPTIONS, *OF_CLAIMS)
