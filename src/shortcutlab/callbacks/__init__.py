"""`Tracker` as a callback. Each module needs its own library, and this package needs neither."""
