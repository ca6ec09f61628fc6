recipe: default.v1
assistant_id: bank
language: en
pipeline: []
policies:
- name: RulePolicy
