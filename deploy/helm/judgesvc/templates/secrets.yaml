{{- range $purpose, $values := dict "admin" .Values.adminToken "ledger" .Values.ledgerKey }}
{{- if and (dig "enabled" true $values) (not $values.existingSecret) }}
{{- $name := printf "%s-%s" (include "judgesvc.name" $) $purpose }}
{{- $made := lookup "v1" "Secret" $.Release.Namespace $name | default dict | dig "data" $values.key "" }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "judgesvc.metadata" (list $ "service" $name) | nindent 2 }}
{{- if eq $purpose "ledger" }}
  annotations: {helm.sh/resource-policy: keep}
# `helm template` cannot see the key that exists, and makes another. This has it refused.
immutable: true
{{- end }}
data:
  {{ quote $values.key }}: {{ $made | default (randAlphaNum 48 | b64enc) }}
{{- end }}
{{- end }}
