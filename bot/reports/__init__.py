"""How support is going: figures by week and by customer, and the ways to show them."""
