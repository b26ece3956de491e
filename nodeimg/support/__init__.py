"""What every layer uses: errors, YAML, placeholders, the cache, HTTP, the lock and tools."""
