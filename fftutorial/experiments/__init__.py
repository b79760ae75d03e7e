"""The named recipes, and the results recorded with them."""
