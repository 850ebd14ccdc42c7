"""How a judge earns, keeps and loses the word `validated`."""
