# shellcheck shell=bash disable=SC2034
# Requests to this node's API server. curl starts in a tenth of kubectl's time, needs no discovery,
# and gives a status code for each object.

# A kind config can take localhost out of the server's certificate, but not this name.
readonly SERVER=https://kubernetes
readonly CURL_OPTIONS="silent
globoff
connect-to = kubernetes:443:$SERVER_ADDRESS
noproxy = *
user-agent = nodeimg
cacert = $RUN/certificate-authority
cert = $RUN/client-certificate
key = $RUN/client-key"

# Fails while kubeadm has not written all of admin.conf.
load_credentials() {
  local conf loaded name
  slurp conf "$ADMIN_CONF"
  slurp loaded "$RUN/admin.conf"
  [[ -n $conf && $conf == "$loaded" ]] && return
  for name in certificate-authority client-certificate client-key; do
    [[ $conf =~ $name-data:\ ([^[:space:]]+)$'\n' ]] || return 1
    base64 -d <<<"${BASH_REMATCH[1]}" >"$RUN/$name"
  done
  echo "$CURL_OPTIONS" >"$RUN/curlrc"
  printf %s "$conf" >"$RUN/admin.conf"
}

# api PATH [CURL_OPTION…]
api() { curl -q --config "$RUN/curlrc" --max-time 3 "${@:2}" "$SERVER$1"; }

api_is_ready() { api /readyz --fail --output /dev/null; }

# Becomes a curl that prints a collection, then its changes for a while.
exec_list_and_watch() {
  local joint='?'
  [[ $1 == *\?* ]] && joint='&'
  exec curl -q --config "$RUN/curlrc" --no-buffer --fail --fail-early --max-time 40 \
    "$SERVER$1" "$SERVER$1${joint}watch=1&timeoutSeconds=30"
}

# curl_transfer INDEX ANSWER_FILE METHOD PATH CONTENT_TYPE BODY_FILE: one request, as curl config.
curl_transfer() {
  printf '%s\n' "$CURL_OPTIONS" 'max-time = 70' "write-out = \"$1 %{http_code}\\n\"" \
    "output = $2" "request = $3" "url = $SERVER$4"
  [[ -z $6 ]] || printf '%s\n' "header = \"Content-Type: $5\"" "data-binary = @$6"
}

# time_cures CODE ANSWER
time_cures() {
  case $1:$2 in
    500:*'typed patch object'* | 500:*'cannot unmarshal'*) return 1 ;;
    4??:*'denied the request'* | 4??:*'denied request'*) return 1 ;;
    403:*'not found'* | 403:*'was found'* | 403:*'not yet ready'* | 403:*'status unknown'*) ;;
    403:*' cannot '*' resource '*) ;; # kubeadm has not bound its admin to a role yet
    000:* | 2??:* | 401:* | 404:* | 408:* | 409:* | 429:* | 5??:*) ;;
    *) return 1 ;;
  esac
}

# server_words CODE ANSWER: sets `quoted` to the cause of a request's failure, as a JSON string.
server_words() {
  local message='"message":"((\\u....|\\[^u]|[^"\\])*)'
  # A key with a + depends on an input, which the server may quote in any shape.
  if [[ $1 == [45]?? && $1 != 404 && ${call_key-}${step_key-} == *+* ]]; then
    quote "HTTP $1$(jq -r -L "$LIB" 'include "inputs"; refusal' <<<"$2" 2>/dev/null). \
The API server's own words are left out, as they may quote an input."
  elif [[ $1 == [45]?? && ${2:0:2000} =~ $message ]]; then
    quoted=\"${BASH_REMATCH[1]}\"
  elif [[ $1 == 000 ]]; then
    quote 'the API server does not answer'
  elif [[ $1 == 2?? && $2 == *'"deletionTimestamp"'* ]]; then
    quote 'is still being deleted'
  elif [[ $1 == 2?? || $1 == 404 ]]; then
    quote 'the API server does not serve this kind'
  else
    quote "HTTP $1: ${2:0:500}"
  fi
}
