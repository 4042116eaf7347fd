#!/bin/sh
# Makes the keys and certificates here, which are of kinds that rcgen cannot make.
# They protect nothing, and last for a hundred years.
set -eu
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
echo 'subjectAltName=IP:127.0.0.1' >"$scratch/server.ext"

# Usage: sign NAME KEY [OPENSSL_OPTION...]; without extensions the certificate is X.509 v1.
sign() {
    name=$1 key=$2
    shift 2
    openssl req -new -key "$key" -subj "/CN=$name" |
        openssl x509 -req -CA ca.crt -CAkey "$scratch/ca.key" -set_serial 2 -days 36500 \
            -out "$name.crt" "$@"
}

openssl req -x509 -newkey rsa:2048 -nodes -keyout "$scratch/ca.key" -subj /CN=kubernetes \
    -days 36500 -out ca.crt
openssl genrsa -traditional -out rsa-pkcs1.key 2048
openssl ecparam -name prime256v1 -genkey -out ec-sec1.key
openssl genpkey -algorithm ed25519 -out ed25519.key
openssl ecparam -name secp521r1 -genkey -noout -out p521.key
openssl pkey -in rsa-pkcs1.key -out rsa-pkcs8.key
openssl pkey -in rsa-pkcs1.key -aes128 -passout pass:test -out encrypted-pkcs8.key
openssl rsa -in rsa-pkcs1.key -aes128 -passout pass:test -traditional -out encrypted-pkcs1.key

sign rsa-v1 rsa-pkcs1.key
sign ec-v1 ec-sec1.key
sign ed25519 ed25519.key
sign p521 p521.key
sign server rsa-pkcs1.key -extfile "$scratch/server.ext"
sign server-sha1 rsa-pkcs1.key -extfile "$scratch/server.ext" -sha1
