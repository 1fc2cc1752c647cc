"""Pictures, as matplotlib Figures: `disk`, `curves`, `order`, `match` and `alignment`.

Each is the function of that name in the module of that name.
"""
