{{- $plan := include "judgesvc.plan" . | fromJson }}
{{- range $purpose, $values := dict "data" .Values.dataVolume "models" .Values.modelCache }}
{{- if and $plan.sqlite (not $values.existingClaim) (or (eq $purpose "data") $plan.modelInPod) }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "judgesvc.metadata" (list $ "service" (print $plan.name "-" $purpose)) | nindent 2 }}
  {{- if eq $purpose "data" }}
  annotations: {helm.sh/resource-policy: keep}
  {{- end }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ $values.size }}}}
  {{- with $values.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
{{- end }}
{{- end }}
