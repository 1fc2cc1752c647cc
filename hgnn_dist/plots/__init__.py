"""Pictures, each drawn by the function of its name in the module of that name.

`disk`, `tree`, `flat`, `curves`, `order`, `match` and `alignment` are matplotlib Figures, and
`page` is an HTML file to explore in a browser.
"""
