# shellcheck shell=bash
# The Kubernetes API, as the pod's service account.

# api PATH [CURL_OPTION...]
api() {
  local account=/var/run/secrets/kubernetes.io/serviceaccount host=$KUBERNETES_SERVICE_HOST
  [[ $host != *:* ]] || host="[$host]"
  curl --silent --show-error --fail --no-buffer --connect-timeout 2 --noproxy '*' \
    --cacert "$account/ca.crt" --header "Authorization: Bearer $(<"$account/token")" \
    "${@:2}" "https://${CONTROL_PLANE_ENDPOINT:-$host:$KUBERNETES_SERVICE_PORT}$1"
}

# follow PATH JQ_FILTER CONSUMER: pipes each object, and each change to one, through both. Forever.
follow() {
  local present='select(.type == "ADDED" or .type == "MODIFIED") | .object'
  trap exit TERM
  while true; do
    api "$1?watch=true" | jq --unbuffered --raw-output --compact-output "$present | $2" | "$3" &
    wait $! || true
    sleep 0.5
  done
}
