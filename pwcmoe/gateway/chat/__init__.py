"""The gateway's chat endpoint: mask a request, pass it to a model server, fill the answer."""
