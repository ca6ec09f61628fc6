"""Read a team's existing assistant: a Rasa project, or what another platform exports."""
