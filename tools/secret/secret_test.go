package secret_test

import (
	"path/filepath"
	"strings"
	"testing"

	"gantry/tools/secret"
)

func TestIsSecretFile(t *testing.T) {
	for expected, paths := range map[bool]string{
		true: `.env .ENV a/.env.local .env.production .env-prod .env.test .env.bak .env~ prod.env .envrc .dev.vars
			id_rsa id_ed25519_work ID_ECDSA server.key master.KEY key.pem privkey.pem ca-key.pem aws.pem a.p12 a.pfx release.keystore
			ssh_host_rsa_key .netrc .npmrc .pypirc .git-credentials credentials.json secrets.yaml secrets.prod.yml client_secret_1.json
			service-account.json terraform.tfstate terraform.tfstate.backup /h/.aws/credentials /h/.kube/config /etc/shadow /proc/1/environ`,
		false: `.env.example .Env.Sample .env.local.template .env.dist example.env .env.d.ts .environment env env.go .env.md
			id_rsa.pub id_generator id_rsa.go public.pem public_key.pem cert.pem ca.pem fullchain.pem server.crt pubkey.key .key key.go keys.json
			secret.go secrets.py secrets.example.yaml credentials.go credentials.ts credentials src/credentials config config.json
			environ shadow main.go README.md . / ~ .bak`,
	} {
		for path := range strings.FieldsSeq(paths) {
			if secret.IsSecretFile(path) != expected {
				t.Errorf("IsSecretFile(%q): expected %v", path, expected)
			}
		}
	}
}

func TestHomeCredentialPathsAreLocal(t *testing.T) {
	for _, path := range secret.ListHomeCredentialPaths() {
		if !filepath.IsLocal(path) || path != filepath.Clean(path) {
			t.Error(path)
		}
	}
}

func BenchmarkIsSecretFile(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		secret.IsSecretFile("/home/u/proj/src/server/handler.go")
	}
}
