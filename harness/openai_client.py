"""OpenAI's own client for a gateway on loopback, with no proxy and no second try."""

import openai


def openai_client(url):
    http = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{url}/v1", api_key="own", max_retries=0, http_client=http)
