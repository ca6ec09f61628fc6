# Rasa sends each message here, in place of its own pipeline.
nlu:
  url: http://127.0.0.1:5006
