"""The paper's methods and their rivals, which score a model's uncertainty in its own answer."""
