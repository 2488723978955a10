"""One file a peer, each tuned for speed and made as durable as duetime."""
