{{- define "branchyard.temporalEnvironment" -}}
{{- $tls := .tls }}
- name: BRANCHYARD_TEMPORAL_ADDRESS
  value: {{ required "Set temporal.address: see values.yaml." .address | quote }}
{{- if or $tls.enabled $tls.caSecret.name $tls.clientSecretName .apiKey.secret.name }}
- {name: BRANCHYARD_TEMPORAL_TLS, value: "true"}
{{- end }}
{{- if $tls.caSecret.name }}
- {name: BRANCHYARD_TEMPORAL_TLS_CA_FILE, value: /etc/branchyard/temporal-ca/{{ $tls.caSecret.key }}}
{{- end }}
{{- if $tls.clientSecretName }}
- {name: BRANCHYARD_TEMPORAL_TLS_CERTIFICATE_FILE, value: /etc/branchyard/temporal-client/tls.crt}
- {name: BRANCHYARD_TEMPORAL_TLS_KEY_FILE, value: /etc/branchyard/temporal-client/tls.key}
{{- end }}
{{- if .apiKey.secret.name }}
{{ include "branchyard.secretVariable" (list "BRANCHYARD_TEMPORAL_API_KEY" "temporal.apiKey" .apiKey.secret) }}
{{- end }}
{{- end }}

{{- $tls := .Values.temporal.tls }}
{{- include "branchyard.component" (dict
  "root" .
  "component" "worker"
  "ports" (list (dict "name" "http" "containerPort" 8473))
  "env" (include "branchyard.temporalEnvironment" .Values.temporal)
  "secrets" (dict "temporal-ca" $tls.caSecret.name "temporal-client" $tls.clientSecretName)
) }}
