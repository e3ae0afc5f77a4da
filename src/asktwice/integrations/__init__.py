"""asktwice inside other tools. Each module needs its tool installed."""
