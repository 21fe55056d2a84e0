#!/usr/bin/env bash
# Makes throw-away certificates and stores in the current folder.
set -euo pipefail

readonly KEY=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
readonly KEYTOOL=(keytool -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -noprompt)

authority() {
    openssl req -x509 "${KEY[@]}" -days 2 -subj "/CN=$1" -keyout "$1.key" -out "$1.pem"
}

# issue NAME AUTHORITY EXTENSION
issue() {
    openssl req "${KEY[@]}" -subj "/CN=$1" -keyout "$1.key" |
        openssl x509 -req -days 2 -CA "$2.pem" -CAkey "$2.key" -CAcreateserial \
            -extfile <(echo "$3") -out "$1.pem"
    cat "$1.key" "$1.pem" >"$1.both.pem"
}

authority ca
authority other-ca
issue broker ca subjectAltName=IP:127.0.0.1
issue nameless ca basicConstraints=CA:FALSE
issue admin ca basicConstraints=CA:FALSE
issue stranger other-ca basicConstraints=CA:FALSE

openssl pkcs8 -topk8 -v2 aes-256-cbc -passout pass:key-secret -in admin.key -out admin.locked.key
openssl pkcs8 -topk8 -v2 des3 -passout pass:key-secret -in admin.key -out admin.3des.key
openssl pkcs12 -export -name admin -passout pass:store-secret \
    -in admin.pem -inkey admin.key -certfile ca.pem -out admin.p12
"${KEYTOOL[@]}" -importkeystore -srckeystore admin.p12 -srcstorepass store-secret -srcalias admin \
    -destkeystore admin.jks -deststoretype jks -deststorepass store-secret -destkeypass key-secret
for type in jks pkcs12; do
    "${KEYTOOL[@]}" -importcert -file ca.pem -keystore "trust.$type" -storetype "$type" \
        -storepass store-secret
done
