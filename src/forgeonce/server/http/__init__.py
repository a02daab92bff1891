"""What the server answers over HTTP. `connections` lets requests in, and `web` routes them: deliveries to the
reconciler, and the publication API to `publications`. Both of those read and answer through `bodies`.
"""
