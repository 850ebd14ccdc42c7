{{- range (include "judgesvc.plan" . | fromJson).apart }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "judgesvc.metadata" (list $ .id .name) | nindent 2 }}
spec:
  {{- if not .own.maxReplicas }}
  replicas: {{ .own.replicas | default 1 | int }}
  {{- end }}
  selector:
    matchLabels:
      {{- include "judgesvc.selector" (list $ .id) | nindent 6 }}
  template:
    metadata:
      {{- include "judgesvc.podMetadata" (list $ .id .settings) | nindent 6 }}
    spec:
      {{- include "judgesvc.podSpec" (list $ .id .own) | nindent 6 }}
      terminationGracePeriodSeconds: 40
      containers:
        - {{ include "judgesvc.sidecarContainer" (list $ .) | indent 10 | trim }}
      volumes:
        {{- include "judgesvc.volumes" (list $ (list .) "") | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "judgesvc.metadata" (list $ .id .name) | nindent 2 }}
spec:
  selector:
    {{- include "judgesvc.selector" (list $ .id) | nindent 4 }}
  ports: [{name: http, port: {{ int .port }}, targetPort: http}]
{{- end }}
