{{- $plan := include "judgesvc.plan" . | fromJson }}
{{- $busy := list "judgesvc" }}
{{- range $plan.inPod }}{{ $busy = append $busy .id }}{{ end }}
{{- $most := .Values.autoscaling.enabled | ternary .Values.autoscaling.maxReplicas 0 }}
{{- $workloads := list (dict "id" "service" "name" $plan.name "least" .Values.replicas "most" $most "containers" $busy "metrics" .Values.autoscaling.metrics) }}
{{- range $plan.apart }}
{{- $workloads = append $workloads (dict "id" .id "name" .name "least" (.own.replicas | default 1) "most" .own.maxReplicas "containers" (list .id)) }}
{{- end }}

{{- range $workloads }}
{{- if .most }}
{{- if or (gt (int .least) (int .most)) (not .least) }}
{{- fail (printf "%s: with autoscaling, replicas must be from 1 to maxReplicas (%d)" .name (int .most)) }}
{{- end }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  {{- include "judgesvc.metadata" (list $ .id .name) | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ .name }}}
  minReplicas: {{ int .least }}
  maxReplicas: {{ int .most }}
  metrics:
    {{- range .containers }}
    - type: ContainerResource
      containerResource:
        name: cpu
        container: {{ . }}
        target: {type: Utilization, averageUtilization: {{ int $.Values.autoscaling.cpuPercent }}}
    {{- end }}
    {{- range .metrics }}
    - {{ toJson . }}
    {{- end }}
{{- end }}
{{- if and $.Values.disruptionBudget.enabled (or .most (gt (int .least) 1)) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "judgesvc.metadata" (list $ .id .name) | nindent 2 }}
spec:
  maxUnavailable: {{ toJson $.Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "judgesvc.selector" (list $ .id) | nindent 6 }}
{{- end }}
{{- end }}
