{{/* What the service's pods and the sidecars' pods share. */}}

{{- define "judgesvc.name" -}}
{{- contains "judgesvc" .Release.Name | ternary .Release.Name (printf "%s-judgesvc" .Release.Name) -}}
{{- end -}}

{{- define "judgesvc.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end -}}

{{/* Takes the root and a component: `service`, or a sidecar's id. */}}
{{- define "judgesvc.selector" -}}
app.kubernetes.io/name: judgesvc
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "judgesvc.labels" -}}
{{ include "judgesvc.selector" . }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
helm.sh/chart: judgesvc-{{ (first .).Chart.Version }}
{{- end -}}

{{/* Takes the root, a component and a name. */}}
{{- define "judgesvc.metadata" -}}
name: {{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "judgesvc.labels" (initial .) | nindent 2 }}
{{- end -}}

{{/* Takes the root, a component, and the values that say where its pods may run. */}}
{{- define "judgesvc.podSpec" -}}
{{- $values := (first .).Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
securityContext: {{ toJson $values.podSecurityContext }}
{{- range $key, $value := merge (pick (last .) "nodeSelector" "tolerations" "affinity") (pick $values "serviceAccountName" "priorityClassName") }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- with $values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
topologySpreadConstraints:
  - topologyKey: kubernetes.io/hostname
    maxSkew: 1
    whenUnsatisfiable: ScheduleAnyway
    labelSelector:
      matchLabels:
        {{- include "judgesvc.selector" (initial .) | nindent 8 }}
{{- end -}}

{{/* Takes the root, a pod's sidecars, and the claim for its models if it has one. */}}
{{- define "judgesvc.volumes" -}}
{{- $root := first . }}{{ $models := false -}}
- name: config
  configMap: {name: {{ include "judgesvc.name" $root }}}
- name: tmp
  emptyDir: {}
{{- range index . 1 }}
{{- $models = or $models .local }}
{{- if .own.keySecret }}
- name: {{ .id }}
  secret:
    secretName: {{ quote .own.keySecret.name }}
    items: [{key: {{ quote .own.keySecret.key }}, path: key}]
{{- end }}
{{- end }}
{{- if $models }}
- name: models
  {{- with $root.Values.modelCache.existingClaim | default (last .) }}
  persistentVolumeClaim: {claimName: {{ quote . }}}
  {{- else }}
  emptyDir: {sizeLimit: {{ $root.Values.modelCache.size }}}
  {{- end }}
{{- end }}
{{- range $root.Values.volumes }}
- {{ toJson . }}
{{- end }}
{{- end -}}

{{/* Takes the root and a sidecar. */}}
{{- define "judgesvc.sidecarContainer" -}}
{{- $root := first . }}{{ $sidecar := last . }}{{ $own := $sidecar.own }}{{ $port := int $sidecar.port -}}
name: {{ $sidecar.id }}
image: {{ $own.image | default (include "judgesvc.image" $root) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
{{- if not $sidecar.apart }}
restartPolicy: Always # It starts before the service, and stops after the service has drained.
{{- end }}
{{- $probe := dict "httpGet" (dict "path" "/healthz" "port" $port) }}
{{- if $sidecar.settings }}
workingDir: /etc/judgesvc
args:
  - sidecar
  - --host={{ $sidecar.apart | ternary "0.0.0.0" "127.0.0.1" }}
  - --port={{ $port }}
  {{- /* The kubelet reads $$ as $, and $(NAME) as what the config writes ${NAME}. */}}
  - {{ regexReplaceAll `\$\$\{(\w+)\}` (toJson $sidecar.settings | replace "$" "$$") "$$(${1})" | printf "--settings=%s" | toJson }}
{{- if not $sidecar.apart }}
{{- /* It spends a key for any caller, so it stays on loopback, where the kubelet cannot ask. */}}
{{- $ask := printf "import http.client as h, sys; c = h.HTTPConnection('127.0.0.1:%d'); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)" $port }}
{{- $probe = dict "exec" (dict "command" (list "python3" "-IS" "-c" $ask)) }}
{{- end }}
{{- else }}
{{- /* A backend's /healthz never asks its provider. Another image's might. */}}
{{- $probe = dict "tcpSocket" (dict "port" $port) }}
{{- range $key, $value := pick $own "command" "args" }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
env:
  - {name: PORT, value: "{{ $port }}"}
  {{- with $root.Values.config.tracing }}
  - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote .endpoint }}}
  {{- end }}
  {{- range $own.env }}
  - {{ toJson . }}
  {{- end }}
# Half an hour, to download and convert a model.
startupProbe: {{ merge (dict "periodSeconds" 2 "timeoutSeconds" 5 "failureThreshold" 900) $probe | toJson }}
livenessProbe: {{ merge (dict "periodSeconds" 15 "timeoutSeconds" 10 "failureThreshold" 4) $probe | toJson }}
{{- if $sidecar.apart }}
readinessProbe: {httpGet: {path: /healthz, port: {{ $port }}}, periodSeconds: 5, timeoutSeconds: 5}
ports: [{name: http, containerPort: {{ $port }}}]
{{- if $sidecar.settings }}
lifecycle:
  # A stopping pod stays in its Service for a moment, and a backend stops listening at once.
  preStop: {exec: {command: [sleep, "5"]}}
{{- end }}
{{- end }}
resources: {{ $own.resources | default (get $root.Values.containerResources ($sidecar.local | ternary "local" "other")) | toJson }}
securityContext: {{ mergeOverwrite (deepCopy $root.Values.securityContext) ($own.securityContext | default dict) | toJson }}
volumeMounts:
  - {name: tmp, mountPath: /tmp, subPath: {{ $sidecar.id }}}
  {{- if $sidecar.settings }}
  - {name: config, mountPath: /etc/judgesvc, readOnly: true}
  {{- end }}
  {{- if $sidecar.local }}
  - {name: models, mountPath: /var/cache/judgesvc}
  {{- end }}
  {{- if $own.keySecret }}
  - {name: {{ $sidecar.id }}, mountPath: /etc/judgesvc-key, readOnly: true}
  {{- end }}
  {{- range $own.volumeMounts }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{/*
Takes the root, a component, and the settings that its pods read only at start, so that a change
to those replaces the pods. Of the files, only prompts are read again.
*/}}
{{- define "judgesvc.podMetadata" -}}
{{- $values := (first .).Values }}{{ $files := deepCopy $values.files -}}
{{- range $values.config.judges }}{{ $_ := unset $files (base (.prompt_file | default "")) }}{{ end -}}
labels:
  {{- merge (include "judgesvc.selector" (initial .) | fromYaml) $values.podLabels | toYaml | nindent 2 }}
annotations:
  {{- merge (dict "checksum/read-at-start" (list (last .) $files | toJson | sha256sum)) $values.podAnnotations | toYaml | nindent 2 }}
{{- end -}}
