package secret_test

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"gantry/tools/filetest"
	"gantry/tools/secret"
)

// generateAlphanumeric returns a reproducible pseudorandom string.
func generateAlphanumeric(seed uint64, length int) string {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	random, text := rand.New(rand.NewPCG(seed, 1)), make([]byte, length)
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return string(text)
}

// expandTemplate replaces the markers in template with synthetic secrets.
func expandTemplate(template string) string {
	return strings.NewReplacer(
		"<16>", strings.ToUpper(generateAlphanumeric(1, 16)), "<35>", generateAlphanumeric(2, 35), "<40>", generateAlphanumeric(3, 40), "<64>", generateAlphanumeric(4, 64), "<64b>", generateAlphanumeric(5, 64),
		"<KEY>", "PRIVATE"+" KEY", "<JWT>", "GciOiJIUzI1NiJ9.ey"+generateAlphanumeric(6, 20)+"."+generateAlphanumeric(7, 43),
	).Replace(template)
}

func newRedactor(environ ...string) *secret.Redactor {
	return secret.NewRedactor(secret.Sources{Environ: func() []string { return environ }})
}

// redactionCases mark each secret with « and ».
var redactionCases = []string{
	// URLs
	"origin\thttps://oauth2:«<40>»@gitlab.example/a.git (fetch)",
	"url = https://«<40>»@github.example/a.git",
	"https://«<40>»:x-oauth-basic@github.example/",
	`DSN="postgres://app:«it's-7kQ2»@db/app" hosts=['http://a:b','me@example.com']`,
	"redis://:«hunter2»@cache:6379/0 rediss://:«7+k/<35>=»@cache:6380",
	"postgres://app:«p@ss:w0rd»@db/app and amqp://a:«x7/k#9z»@mq/",
	`{"url":"https:\/\/bob:«s3cr3t»@host\/"}`,
	"https://api.example/v1?page=2&access_token=«<40>»&x=1",
	"https://a.blob.example/c?sv=2024&sig=«<35>%3D» https://s3.example/o?X-Amz-Signature=«<64>»",
	`"https://h/?a=1\u0026api_key=«<40>»"`,
	"jdbc:mysql://db/app?user=app&password=«swordfish»",
	"https://hooks.slack.com/services/«T0000/B0000/<35>»",
	// Headers
	"\textraheader = AUTHORIZATION: basic «<40>==»",
	`curl -H "Authorization: Bearer «<40>»" -H 'x-api-key: «<35>»' host`,
	`{"Authorization": "token «<40>»"}`,
	// Tokens
	"token ghp_«<40>», glpat-«<35>» and sk-«<40>».",
	`"a\nAKIA«<16>»" AIza«<35>» eyJhb«<JWT>»`,
	// Assignments
	`./terraform.tfvars:3:db_password          = "«hunter2»"`,
	`password = "«correct horse battery staple»" # prod`,
	`password_replica = "«Tr0ub4dor&3»"`,
	`admin = { user = "root", password = "«swordfish»" }`,
	`{"client_secret": "«<40>»", "password":"«a\"b9cd»"}`,
	`"{\"password\":\"«s3cr3t!»\"}"`,
	"export DB_PASSWORD=«swordfish»\nSTRIPE_SECRET_KEY=«<40>»",
	"  password: «s3cr3t-pw»\r\n  token: «<40>» # ci",
	"db:\n  password: «swordfish»\nspring.datasource.password=«swordfish»",
	`password = "«k9%sT2{x}w7$(Qb4Z»"`,
	"Server=db;Password=«Hunter2!»;Pooling=true",
	"//registry.example/:_authToken=«<40>»",
	"'password' => '«hunter2»',",
	"<password>«hunter2»</password>",
	"client_secret=«<40>»&grant_type=code",
	`db_pw = "«hunter2»" rds_pass = "«hunter2»" resetPassword = "«<35>»"`,
	"password: str = \"«hunter2»\"\nconst API_KEY: &str = \"«<35>»\";",
	`password = "«(Qz7x)9a!»" password = "«/Qz7x9a!b»" password = "«,Qz7x%s9a!»"`,
	// Private keys
	"-----BEGIN RSA <KEY>-----\n«<64>»\n«<64b>»\n«abc=»\n-----END RSA <KEY>-----\nvisibleIdentifierAfterTheKey\n",
	"9\t-----BEGIN OPENSSH <KEY>-----\r\n10\t«<64>»\r\n11\t«ab»\r\n12\t-----END OPENSSH <KEY>-----",
	"a/deploy_key:1:-----BEGIN <KEY>-----\na/deploy_key:2:«<64>»\nexit 0\n",
	" -----BEGIN EC <KEY>-----\n-«<64>»\n-«abcd»\n+«<64b>»\n -----END EC <KEY>-----\n",
	"-----BEGIN PGP <KEY> BLOCK-----\nComment: a@example.com\n\n«<64>»\n«=abcd»\n-----END PGP <KEY> BLOCK-----\n",
	`{"private_key": "-----BEGIN <KEY>-----\n«<64>\n<64b>\nab==»\n-----END <KEY>-----\n"}`,
	"key = \"-----BEGIN <KEY>-----\\n\" +\n\t\"«<64>»\\n\" +\n\t\"«<64b>»\\n\" +\n\t\"-----END <KEY>-----\"",
	"-----BEGIN <KEY>----- «<64> <64b>» -----END <KEY>-----",
	"«<64>»\n«ab»\n-----END <KEY>-----\n",

	// No secrets
	"ssh://git@host/a.git git@host:a.git https://user@host https://my-organization-name@dev.azure.example/",
	"postgres://user:${PASSWORD}@host postgres://user:$PW@host postgres://%s:%s@%s https://u:{token}@h https://u:<password>@h",
	"postgres://postgres:postgres@localhost https://user:password@host https://u:****@host",
	"http://localhost:4873/@scope/a http://host:${PORT}/@a docker://alpine:latest@sha256:<64> http://[::1]:80/@x",
	"https://h/?key=name&code=404&pageToken=<40>&token={token}&token=$TOKEN",
	"password = get_password()\npassword = args.password\npassword: string\npassword = hashed_password\ntoken = nextToken2\n",
	`password = os.environ["DB_PASSWORD"]; if password == "hunter2" {}`,
	`connect(password=password, token=self.token2)`,
	`print("Password: " + name + "!")`,
	`password = "" password = "changeme" api_key = "your-api-key-here" password = "${var.password}" password = "{{ vault_pw }}"`,
	`"password": "Enter your password", "password": "Kennwort", ResetPassword = "reset_password", passwordEnv = "DB_PASSWORD"`,
	`password_file = "/run/secrets/db1" min_password_length = 12345678 token = "IDENTIFIER" "nextPageToken": "<40>"`,
	"GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}\nAuthorization: Bearer $TOKEN\nDB_PASSWORD=\n",
	"task-<40> sk-learn-is-a-python-library-for-machine-learning npm_config_update_notifier_interval_in_milliseconds",
	"ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx AKIAIOSFODNN7EXAMPLE",
	`"generate-password": "^1.7.1", "password": "~2.0.1", 'password' => 'required|min:8', 'password' => 'hashed', password: '#password-input'`,
	`forgotPassword: 'ForgotPasswordScreen', showPassword: "eye-off", WEAK_PASSWORD = "auth/weak-password", ERR_INVALID_PASSWORD = "E1004"`,
	"existingSecret: postgres-credentials\nimagePullSecret: registry-credentials\n--- FAIL: TestPassword: expected3\n",
	`print("password:",Encode64(a),"b") password = "$(Base64Secret)" postgres://DB_USER_NAME_FROM_VAULT:DB_SECRET_VALUE@host`,
	"# See -----BEGIN OPENSSH <KEY>-----\n# https://example.com/openssh/portable/blob/master/PROTOCOL/key/format\n",
	"-----BEGIN CERTIFICATE-----\n<64>\n-----END CERTIFICATE-----\n-----BEGIN PUBLIC KEY-----\n<64>\n",
	"if strings.HasPrefix(text, \"-----BEGIN <KEY>-----\") && isSupportedAlgorithm {\n\treturn errUnsupportedPrivateKey\n}\n",
}

// splitCase returns the input and the expected output of markedText, in which «
// and » enclose each secret.
func splitCase(markedText string) (input, expected string) {
	for i, part := range strings.Split(strings.ReplaceAll(expandTemplate(markedText), "»", "«"), "«") {
		input += part
		if i%2 == 1 {
			part = secret.Placeholder
		}
		expected += part
	}
	return input, expected
}

func TestRedactBySyntax(t *testing.T) {
	for _, markedText := range redactionCases {
		input, expected := splitCase(markedText)
		if actual := newRedactor().RedactString(input); actual != expected {
			t.Errorf("actual\n%s\nexpected\n%s", actual, expected)
		}
	}
}

func TestRedactPrivateKeyInBase64(t *testing.T) {
	encodedKey := base64.StdEncoding.EncodeToString([]byte(expandTemplate("-----BEGIN RSA <KEY>-----\n<64>\n")))
	if actual := newRedactor().RedactString("client-key-data: " + encodedKey); actual != "client-key-data: LS0tLS1CRUdJTi[redacted]" {
		t.Error(actual)
	}
}

func TestRedactEnvironmentValues(t *testing.T) {
	for variable, value := range map[string]string{
		"GITHUB_TOKEN=<40>": "<40>", "DB_PASS=hunter2!x": "hunter2!x", "JWT_SECRET=correcthorsebattery": "correcthorsebattery",
		"DB_PASSWORD=/Qz7x!pass1": "/Qz7x!pass1", "PUBLIC_DB_PASSWORD=Qz7x{a}b!c": "Qz7x{a}b!c", "SSHPASS=Qz7xhunter5": "Qz7xhunter5",
		"API_TOKEN=918273645544332211": "918273645544332211", "APP_SECRET=CORRECT_HORSE_BATTERY": "CORRECT_HORSE_BATTERY",
		"MYSQL_DSN=app:Qz7xhunter2@tcp(db:3306)/app": "Qz7xhunter2", "DOCKER_PW=Qz7xhunter6": "Qz7xhunter6",
		"SERVICE_KEY=plain-words-as-a-key": "plain-words-as-a-key",
		"STRIPE_KEY=<35>":                  "<35>", "AWS_SECRET_ACCESS_KEY=/<40>": "/<40>",
		"REDIS_URL=redis://:s3cr3t%21pw@cache": "s3cr3t!pw", "SLACK_WEBHOOK_URL=https://chat.example/<40>": "https://chat.example/<40>",
		`API_SECRET=a"b\c9 xyz`: `a\"b\\c9 xyz`, "DEPLOY_KEY=-----BEGIN <KEY>-----\n<64>\n<64b>\n": "<64b>",
	} {
		if actual := newRedactor(expandTemplate(variable)).RedactString(expandTemplate("(" + value + ")")); actual != "([redacted])" {
			t.Errorf("%s: actual %s", variable, actual)
		}
	}
}

func TestOrdinaryEnvironmentValuesRedactNothing(t *testing.T) {
	for _, variable := range []string{
		"USE_TOKEN=true", "MAX_TOKENS=10000000", "API_KEY=none", "DB_PASSWORD=postgres", "SECRET_KEY=development", "API_KEY=sk-no-key-required",
		"SSH_AUTH_SOCK=/tmp/ssh-Ab3dE9x/agent.1", "GOOGLE_APPLICATION_CREDENTIALS=keys/prod1.json", "XDG_SESSION_DESKTOP=ubuntu-wayland",
		"GIT_CONFIG_KEY_0=safe.directory", "AUTH_URL=http://localhost:3000", "DATABASE_URL=postgres://localhost/app2",
		"DBUS_SESSION_BUS_ADDRESS=unix:path=/run/user/1000/bus", "SECRET_NAME=prod-db-2024", "BUILD_ID=<40>", "NEXT_PUBLIC_API_KEY=<40>",
		"SESSION_MANAGER=local/host:@/tmp/.ICE-unix/1234", "AUTH=client_credentials", "CACHE_KEY=3f786850e387550fdab836ed7e6dc881de23001c",
		"TOKEN_ISSUER=storefront-auth-service", "SECRET_BACKEND=aws-secrets-manager", "SORT_KEY=created_at_timestamp", "AWS_SECRET_REGION=eu-central-1",
		"SSH_KEY=keys/deploy_ed25519", "GOOGLE_CREDENTIALS=config/service-account", "API_KEY_ENV=ACME_SERVICE_API_KEY",
	} {
		variable = expandTemplate(variable)
		if _, value, _ := strings.Cut(variable, "="); newRedactor(variable).RedactString(value) != value {
			t.Errorf("%s is redacted", variable)
		}
	}
}

func TestRefreshReadsSecretFiles(t *testing.T) {
	root, outsideDir := t.TempDir(), t.TempDir()
	filetest.WriteFiles(t, root, "apps/web/.env", expandTemplate("export STRIPE_SECRET='<35>' # live\nAPP_NAME=storefront2024\n"), ".env.example", "API_KEY=example-key-12345\n")
	filetest.WriteFiles(t, outsideDir, "deploy_key", expandTemplate("-----BEGIN <KEY>-----\n<64>\n<64b>\n"))
	redactor := secret.NewRedactor(secret.Sources{ProjectRoot: root})
	redactor.Refresh()
	filetest.WriteFiles(t, root, "apps/web/.env", expandTemplate("DB_PASSWORD=<40>\n"))
	redactor.Refresh(filepath.Join(outsideDir, "deploy_key"), filepath.Join(outsideDir, "missing"), os.DevNull)
	input, expected := splitCase("«<35>» «<40>» «<64b>» storefront2024 example-key-12345")
	if actual := redactor.RedactString(input); actual != expected {
		t.Error(actual)
	}
}

func TestRefreshReadsCredentialFormats(t *testing.T) {
	root := t.TempDir()
	filetest.WriteFiles(t, root, ".netrc", "machine host login deployer1 password Qz7xnetrc\n", ".pgpass", "db:5432:app:deployer1:Qz7x:pgpass\n",
		"id.ppk", expandTemplate("Public-Lines: 1\n<64>\nPrivate-Lines: 1\n<64b>\nPrivate-MAC: 00\n"), "config/master.key", expandTemplate("<35>\n"),
		"prod.tfvars", expandTemplate("stripe_key = \"<40>\"\nkey_name = \"deployer-key-2024\"\n"))
	redactor := secret.NewRedactor(secret.Sources{ProjectRoot: root})
	redactor.Refresh()
	input, expected := splitCase("«Qz7xnetrc» «Qz7x:pgpass» «<64b>» «<35>» «<40>» deployer1 <64> deployer-key-2024")
	if actual := redactor.RedactString(input); actual != expected {
		t.Error(actual)
	}
}

func TestPasswordEqualToNameIsNotAKnownValue(t *testing.T) {
	root := filepath.Join(t.TempDir(), "storefront_app")
	filetest.WriteFiles(t, root, ".env", "POSTGRES_DB=orders_db1\nPOSTGRES_PASSWORD=orders_db1\nADMIN_PASSWORD=alexandra_m\n")
	redactor := secret.NewRedactor(secret.Sources{ProjectRoot: root, Environ: func() []string {
		return []string{"USER=alexandra_m", "PGPASSWORD=alexandra_m", "DB_PASSWORD=storefront_app", expandTemplate("GIT_USER=<40>"), expandTemplate("GIT_TOKEN=<40>")}
	}})
	redactor.Refresh()
	input, expected := splitCase("/home/alexandra_m/storefront_app/orders_db1 «<40>» DB_PASSWORD=«orders_db1»")
	if actual := redactor.RedactString(input); actual != expected {
		t.Error(actual)
	}
}

func TestGeneratedPasswordsWithSymbolsAreRedacted(t *testing.T) {
	const symbols = "!@#$%&*()-_=+[]{}<>:?" // those of Terraform's random_password
	random := rand.New(rand.NewPCG(1, 3))
	for seed := range uint64(2000) {
		characters := []byte(generateAlphanumeric(seed, 8) + "aZ7")
		for range 4 {
			characters = append(characters, symbols[random.IntN(len(symbols))])
		}
		random.Shuffle(len(characters), func(i, j int) { characters[i], characters[j] = characters[j], characters[i] })
		password := string(slices.Insert(characters, len(characters)/2, '!'))
		if strings.Contains(password, "${") || strings.Contains(password, "{{") || strings.Contains(password, "***") {
			continue // a reference or a mask
		}
		redactedAssignment, redactedValue := newRedactor().RedactString(`db_password = "`+password+`"`), newRedactor("DB_PASSWORD="+password).RedactString(password)
		if strings.Contains(redactedAssignment+redactedValue, password) {
			t.Errorf("actual %s and %s", redactedAssignment, redactedValue)
		}
	}
}

func TestMaskedEdit(t *testing.T) {
	const text = "user = 'hunt'\npassword = 'hunter2'\ndb_password = 'hunter3'\nlog('[redacted]')\n"
	for _, testCase := range []struct{ oldText, newText, expected string }{
		{"hunt", "fish", strings.Replace(text, "hunt", "fish", 1)},
		{"log('[redacted]')", "print('[redacted]')", strings.Replace(text, "log", "print", 1)},
		{"\npassword = '[redacted]'", "", strings.Replace(text, "\npassword = 'hunter2'", "", 1)},
		{"db_password = '[redacted]'", "pg_password = '[redacted]' # x", strings.Replace(text, "db_password = 'hunter3'", "pg_password = 'hunter3' # x", 1)},
		{"password = '[redacted]'", "password = None", strings.NewReplacer("'hunter2'", "None", "'hunter3'", "None").Replace(text)},
		{"= '[redacted]'\ndb_password = '[redacted]'", "= b'[redacted]'\ndb_password = '[redacted]'", strings.Replace(text, "'hunter2'", "b'hunter2'", 1)},
		// Reordered placeholders stay literal, and the caller refuses such an edit.
		{"password = '[redacted]'\ndb_password = '[redacted]'", "db_password = '[redacted]'\npassword = '[redacted]'",
			"user = 'hunt'\ndb_password = '[redacted]'\npassword = '[redacted]'\nlog('[redacted]')\n"},
	} {
		edit := newRedactor().MaskEdit(text, testCase.oldText)
		if actual := edit.Unmask(strings.ReplaceAll(edit.Text, edit.OldText, edit.MaskNewText(testCase.newText))); actual != testCase.expected {
			t.Errorf("%q to %q: actual %q", testCase.oldText, testCase.newText, actual)
		}
	}
}

func TestCleanTextIsNotCopied(t *testing.T) {
	redactor := newRedactor(expandTemplate("GITHUB_TOKEN=<40>"))
	text, stream := []byte("x := a_b - c // https://example.com/?q=1\npassword = get_password()\nname: value"), redactor.NewStream()
	if allocationCount := testing.AllocsPerRun(10, func() { redactor.Redact(text); stream.Redact(text[:41]) }); allocationCount != 0 {
		t.Errorf("%v allocations", allocationCount)
	}
}

// redactInChunks returns the output of a Stream that receives text in chunks of
// 1 to maxChunkSize bytes.
func redactInChunks(redactor *secret.Redactor, text string, seed uint64, maxChunkSize int) string {
	random, stream := rand.New(rand.NewPCG(seed, 2)), redactor.NewStream()
	var output []byte
	for text != "" {
		chunkSize := min(1+random.IntN(maxChunkSize), len(text))
		output, text = append(output, stream.Redact([]byte(text[:chunkSize]))...), text[chunkSize:]
	}
	return string(append(output, stream.Flush()...))
}

func TestStreamRedactsInsideAVeryLongLine(t *testing.T) {
	redactor := newRedactor(expandTemplate("API_TOKEN=<35>"))
	record, redactedRecord := splitCase(`{"a":"«<35>»","url":"https://u:«<40>»@h/","password":"«hunter2»"},`)
	input, expected := strings.Repeat(record, 2000), strings.Repeat(redactedRecord, 2000)
	for _, maxSize := range []int{700, 70_000} {
		if redactInChunks(redactor, input, 1, maxSize) != expected {
			t.Errorf("unexpected output for chunks of up to %d bytes", maxSize)
		}
	}
	if err := iotest.TestReader(redactor.NewReader(strings.NewReader(record)), []byte(redactedRecord)); err != nil {
		t.Error(err)
	}
	if output, err := io.ReadAll(redactor.NewReader(iotest.DataErrReader(strings.NewReader(input)))); err != nil || string(output) != expected {
		t.Errorf("unexpected output from the reader: %v", err)
	}
}

func TestStreamEmitsIncompleteLineWithoutSecret(t *testing.T) {
	for _, text := range []string{"Password: ", "tests/a.py ....", "GET https://example.com/a 10%\r"} {
		if actual := newRedactor(expandTemplate("API_TOKEN=<35>")).NewStream().Redact([]byte(text)); string(actual) != text {
			t.Errorf("actual %q, expected %q", actual, text)
		}
	}
}

func FuzzRedact(f *testing.F) {
	for i, markedText := range redactionCases {
		input, _ := splitCase(markedText)
		f.Add(input, uint64(i))
	}
	f.Add("a s3cr3t-value, s3cr3t-val", uint64(0))
	redactor := newRedactor("API_TOKEN=s3cr3t-value")
	f.Fuzz(func(t *testing.T, text string, seed uint64) {
		redactedText := redactor.RedactString(text)
		if strings.Contains(redactedText, "s3cr3t-value") || strings.Count(redactedText, "\n") != strings.Count(text, "\n") {
			t.Errorf("%q became %q", text, redactedText)
		}
		if twiceRedactedText := redactor.RedactString(redactedText); twiceRedactedText != redactedText {
			t.Errorf("not idempotent: %q became %q, then %q", text, redactedText, twiceRedactedText)
		}
		// Unlike a Stream, Redact also redacts a key body that has only an END line.
		expected := redactedText
		if strings.Contains(text, "END ") {
			expected = redactInChunks(redactor, text, 0, 1<<30)
		}
		for _, maxSize := range []int{1, 20} {
			if streamedOutput := redactInChunks(redactor, text, seed, maxSize); streamedOutput != expected {
				t.Errorf("%q became %q in chunks, expected %q", text, streamedOutput, expected)
			}
		}
		encodedJSON, _ := json.Marshal([]string{text, text})
		if !json.Valid(redactor.RedactKnownValues(encodedJSON)) || !json.Valid(redactor.Redact(encodedJSON)) {
			t.Errorf("%s became invalid JSON: %s", encodedJSON, redactor.Redact(encodedJSON))
		}
	})
}

func BenchmarkStream(b *testing.B) {
	var numbers []byte
	for i := 0; len(numbers) < 64<<10; i++ {
		numbers = fmt.Appendln(numbers, 10_000_000+i)
	}
	source, err := os.ReadFile("scanner.go")
	if err != nil {
		b.Fatal(err)
	}
	for name, chunk := range map[string][]byte{
		"numbers": numbers, "source": []byte(strings.Repeat(string(source), 12)), "one-line": []byte(strings.Repeat("x", 64<<10)),
		"log": []byte(strings.Repeat("2027-01-08T12:00:00Z level=info request_id=7 GET https://example.com/a?b=c\n", 800)),
	} {
		b.Run(name, func(b *testing.B) {
			stream := newRedactor(expandTemplate("GITHUB_TOKEN=<40>"), expandTemplate("API_KEY=<35>")).NewStream()
			b.SetBytes(int64(len(chunk)))
			b.ReportAllocs()
			for b.Loop() {
				stream.Redact(chunk)
			}
		})
	}
}

// BenchmarkRefresh measures the cost that each tool call pays when no file has changed.
func BenchmarkRefresh(b *testing.B) {
	root := b.TempDir()
	filetest.WriteFiles(b, root, ".env", expandTemplate("API_TOKEN=<40>\n"), "main.go", "package main\n")
	redactor := secret.NewRedactor(secret.Sources{ProjectRoot: root})
	for b.Loop() {
		redactor.Refresh(filepath.Join(root, "main.go"), filepath.Join(root, "missing"))
	}
}
