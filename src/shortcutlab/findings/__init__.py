"""The claims of both sources, the studies that test them, and the rules that decide them."""
