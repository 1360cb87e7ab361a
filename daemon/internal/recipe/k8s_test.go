package recipe

import (
	"slices"
	"strings"
	"testing"
)

func TestKubernetesNamesItsContextAndNamespace(t *testing.T) {
	const arn = "arn:aws:eks:eu-west-1:123456789012:cluster/prod"
	for typed, context := range map[string]string{
		"K8S://gke_Project_zone_a/agents/?Image=i":          "gke_Project_zone_a",
		"k8s://me@example.com@cluster/agents?image=i":       "me@example.com@cluster",
		"k8s:///agents?image=i&context=" + arn:              arn,
		"k8s://?image=i&namespace=agents&context=a/b:1/c":   "a/b:1/c",
		"k8s://c/agents?image=i&context=c&namespace=agents": "c",
	} {
		clean, _ := Clean(typed)
		p, err := Parse(t.TempDir(), clean)
		if err != nil {
			t.Fatalf("%s gives %v", typed, err)
		}
		for _, command := range [][]string{p.Start, p.State, p.Why, p.Connect, p.Extend, p.Stop, p.Release, p.Kept} {
			if argv := p.Values.Argv(command); !slices.Equal(argv[:3], []string{"kubectl", "--context=" + context, "--namespace=agents"}) {
				t.Errorf("%s runs %q", typed, argv)
			}
		}
	}
}

func TestKubernetesRefusals(t *testing.T) {
	for url, want := range map[string]string{
		"k8s:///agents?image=i":                           "?context=VALUE, or write it as the URL's host",
		"k8s://c?image=i":                                 "?namespace=VALUE, or write it as the URL's path",
		"k8s://c/agents":                                  "?image=VALUE",
		"k8s://c/agents?image=i&context=d":                `"c" and "d" as its context`,
		"k8s://c:6443/agents?image=i":                     "has no port",
		"k8s://arn:aws:eks:r:1:cluster/c/agents?image=i":  "?context=ARN",
		"k8s://c/agents?image=i&sandbox=job&network=none": "nothing would enforce",
		"k8s://c/agents?image=i&sandbox=job&allow-host=h": "nothing would enforce",
	} {
		if _, err := Parse(t.TempDir(), url); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", url, err, want)
		}
	}
}
