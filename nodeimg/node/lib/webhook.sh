# shellcheck shell=bash disable=SC2154
# Calls a webhook as the API server will: at its Service's address, trusting only its caBundle.

# curl refuses some certificates that the API server takes, such as those with no subject. So it
# stops checking one that it has refused for this many seconds.
readonly DISTRUST_SECONDS=5

# find_webhook CONFIGURATION_PATH NAME: sets `url` and `address`, and writes the caBundle to $ca.
find_webhook() {
  local namespace service port bundle
  read -r namespace service port bundle < <(api "$1" | jq -r --arg name "$2" \
    '.webhooks[]? | select(.name == $name).clientConfig
     | "\(.service | "\(.namespace) \(.name) \(.port)") \(.caBundle // "")"')
  base64 -d <<<"$bundle" >"$ca"
  slurp bundle "$ca"
  [[ $bundle == *'BEGIN CERTIFICATE'* ]] &&
    [[ $(api "/api/v1/namespaces/$namespace/services/$service") =~ \"clusterIP\":\"([^\"]+) ]] || return
  url=https://$service.$namespace.svc:$port/ address=${BASH_REMATCH[1]}
  [[ $address != *:* ]] || address=[$address]
}

step_webhook() {
  local ca=$RUN/answers/$task.ca url address='' outcome trust distrusted_since=''
  trust=(--cacert "$ca")
  while :; do
    if [[ -z $address ]] && ! find_webhook "$arg_path" "$arg_name"; then
      waiting "$arg_object" "the webhook $arg_name has no caBundle yet"
    else
      outcome=$(curl -q --silent --show-error --noproxy '*' --connect-timeout 1 --max-time 1.5 \
        "${trust[@]}" --connect-to "::$address:" --output /dev/null \
        --write-out ' tls=%{time_appconnect}' "$url" 2>&1)
      if [[ $? == @(35|60|77) ]]; then
        address='' # The caBundle may have changed since.
        if [[ $outcome == *X509-issuer* ]] ||
          ((SECONDS - ${distrusted_since:=$SECONDS} >= DISTRUST_SECONDS)); then
          trust=(--insecure)
        fi
      elif [[ $outcome == *tls=*[1-9]* ]]; then
        return 0
      fi
      outcome=${outcome%%$'\n'*}
      waiting "$arg_object" "the webhook $arg_name does not answer: ${outcome// after +([0-9]) ms/}"
    fi
    nap 0.15
  done
}
