"""`ascendc export`, which writes a declared op as an operator project for the vendor's toolkit."""
