"""The model gateway: it holds the provider's key, sets the seat's model and keeps calls within budget."""
