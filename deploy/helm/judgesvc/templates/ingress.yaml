{{- $ingress := .Values.ingress }}
{{- if $ingress.host }}
{{- $name := include "judgesvc.name" . }}
{{- if and .Values.networkPolicy.enabled (not .Values.networkPolicy.consoleFrom) }}
{{- fail "ingress.host: the network policy would shut the controller out; name it in networkPolicy.consoleFrom" }}
{{- end }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "judgesvc.metadata" (list . "service" $name) | nindent 2 }}
  annotations: {{ toJson $ingress.annotations }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  # People sign in with a token, so there is always TLS.
  tls:
    - hosts: [{{ quote $ingress.host }}]
      {{- with $ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend: {service: {name: {{ $name }}, port: {name: console}}}
{{- end }}
