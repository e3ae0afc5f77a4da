# The part of a LiteLLM gateway's config that has `asktwice serve` check each reply.
# In the gateway's environment, from a clone of asktwice: pip install --no-deps .
guardrails:
  - guardrail_name: asktwice
    litellm_params:
      guardrail: asktwice.integrations.litellm.Guardrail
      mode: post_call
      default_on: true
      api_base: http://127.0.0.1:8000
