{{- $plan := include "judgesvc.plan" . | fromJson }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "judgesvc.metadata" (list . "service" $plan.name) | nindent 2 }}
data:
  # JSON, since a prompt must arrive unchanged, and YAML readers differ.
  judgesvc.yaml: |
    {{- toPrettyJson $plan.config | nindent 4 }}
  {{- range $name, $text := .Values.files }}
  {{ quote $name }}: {{ toJson $text }}
  {{- end }}
