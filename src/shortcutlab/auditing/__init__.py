"""A user's own model: audit it, repair it, and track it as it trains."""
