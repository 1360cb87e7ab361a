//go:build linux

// Package projects installs, builds and tests real projects in a task that has no flags.
// It fetches from the registries that this machine uses, so only "make soak" runs it.
package projects

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/awcp-mount/awcp-mount/integration/internal/harness"
	"github.com/awcp-mount/awcp-mount/integration/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

const limit = 20 * time.Minute

var vite = map[string]string{
	"package.json": `{"name": "app", "private": true, "type": "module", "scripts": {"build": "vite build", "test": "vitest run"},
		"devDependencies": {"vite": "^8", "vitest": "^4"}}`,
	"index.html":  `<script type="module" src="/sum.js"></script>`,
	"sum.js":      `export const sum = (a, b) => a + b; globalThis.sum = sum;`,
	"sum.test.js": `import { expect, test } from 'vitest'; import { sum } from './sum.js'; test('sum', () => expect(sum(1, 2)).toBe(3));`,
}

// Each has the programs that it needs, its files, the task, and what the owner then does with the result.
var projects = map[string]struct {
	needs       string
	files       map[string]string
	task, owner string
}{
	"npm":  {"npm", vite, "npm install; npm run build; npm test", "test -e dist/index.html; npm test"},
	"pnpm": {"pnpm", vite, "pnpm install; pnpm run build; pnpm test", "test -e dist/index.html; test ! -e .pnpm-store; pnpm test"},
	"python": {"python3", map[string]string{
		"vendor/build.py": `import zipfile
with zipfile.ZipFile("tool-1-py3-none-any.whl", "w") as wheel:
    wheel.writestr("tool.py", "def main(): print(42)")
    for name, text in {"METADATA": "Metadata-Version: 2.1\nName: tool\nVersion: 1", "RECORD": "", "entry_points.txt": "[console_scripts]\ntool = tool:main",
                       "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any"}.items():
        wheel.writestr("tool-1.dist-info/" + name, text)`,
		"test_pool.py": `import multiprocessing, tool, unittest
class Pool(unittest.TestCase):
    def test_map(self):
        with multiprocessing.Pool(2) as pool: self.assertEqual(pool.map(abs, [-1]), [1])`,
	}, "python3 -m venv .venv; . .venv/bin/activate; python vendor/build.py; pip install ./tool-*.whl; python -m unittest", "test $(.venv/bin/tool) = 42"},
	"cargo": {"cargo", map[string]string{
		"Cargo.toml":     "[package]\nname = 'app'\nversion = '0.1.0'\nedition = '2021'\n[dependencies]\nsum = { path = 'sum' }\n",
		"src/main.rs":    "fn main() { println!(\"{}\", sum::sum(40, 2)) }\n#[test] fn adds() { assert_eq!(sum::sum(1, 2), 3) }\n",
		"sum/Cargo.toml": "[package]\nname = 'sum'\nversion = '0.1.0'\nedition = '2021'\n",
		"sum/src/lib.rs": "pub fn sum(a: u8, b: u8) -> u8 { a + b }\n",
	}, "cargo build --offline; cargo test --offline", "test $(cargo run --offline --quiet) = 42"},
	"java": {"javac jar mvn", map[string]string{
		"pom.xml": "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>app</artifactId><version>1</version></project>",
		"App.java": `public class App { public static void main(String[] args) throws Exception {
			var file = java.nio.file.Files.createTempFile("app", null);
			java.nio.file.Files.writeString(file, "42");
			System.out.println(java.nio.file.Files.readString(file));
			java.nio.file.Files.delete(file);
		} }`,
	}, "mvn --batch-mode --offline validate; javac -d out App.java; jar cfe app.jar App -C out .; test $(java -jar app.jar) = 42", "test $(java -jar app.jar) = 42"},
	// Inside the sandbox, its tests that need a mount or a namespace are skipped.
	"this": {"git make", nil, "unset CI; make build test", "bin/awcp-mount --version"},
}

func TestRealProjects(t *testing.T) {
	testenv.Soak(t)
	for name, project := range projects {
		for _, route := range []string{"run", "delegate"} {
			t.Run(name+"/"+route, func(t *testing.T) {
				harness.NeedPrograms(t, strings.Fields(project.needs)...)
				w := harness.NewWorld(t)
				w.Watchdog.Reset(limit)
				for path, content := range project.files {
					harness.Put(t, w.At(path), content)
				}
				if project.files == nil {
					harness.Must(t, exec.Command("git", "clone", "--quiet", harness.Root, w.Src).Run())
				}
				var task *harness.Process
				if route == "run" {
					task = w.Start("run", w.Src, "--", "sh", "-ec", project.task)
				} else {
					task = w.Delegate(w.Start("executor", "--listen", "127.0.0.1:0", "--", "sh", "-e").Says(`listening at (\S+)`), project.task)
				}
				if task.WaitFor(limit) != 0 || strings.Contains(task.Stderr.String(), "--allow-host") {
					t.Fatal(task)
				}
				w.Sh(w.Src, project.owner)
			})
		}
	}
}
