package envtest_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// serve starts the towtank that TOWTANK names, and reads its kubeconfig as any client does.
func serve(t *testing.T, credential string, lifetime time.Duration) *rest.Config {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	server := exec.Command(os.Getenv("TOWTANK"), "serve", "--kubeconfig", path,
		"--credential", credential, "--credential-lifetime", lifetime.String())
	out, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() {
		must(t, server.Process.Signal(os.Interrupt))
		must(t, server.Wait())
	})
	_, err = bufio.NewReader(out).ReadString('\n')
	must(t, err)
	cfg, err := clientcmd.BuildConfigFromFlags("", path)
	must(t, err)
	return cfg
}

// firstError asks again and again for that long.
func firstError(t *testing.T, cfg *rest.Config, span time.Duration) error {
	namespaces := kubernetes.NewForConfigOrDie(cfg).CoreV1().Namespaces()
	for end := time.Now().Add(span); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		if _, err := namespaces.Get(t.Context(), "default", metav1.GetOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func TestOnlyAClientThatReloadsSurvivesRotation(t *testing.T) {
	// client-go reads a token file every 50 s.
	const lifetime, span = time.Minute, time.Minute + 3*time.Second
	var clients sync.WaitGroup
	expect := func(name string, cfg *rest.Config, isRight func(error) bool) {
		clients.Add(1)
		go func() {
			defer clients.Done()
			if err := firstError(t, cfg, span); !isRight(err) {
				t.Errorf("%s: %v", name, err)
			}
		}()
	}
	survives := func(err error) bool { return err == nil }

	withFile := serve(t, "token-file", lifetime)
	// The usual mistake: the token is copied, and the path of its file is not.
	copied := rest.CopyConfig(withFile)
	copied.BearerTokenFile = ""
	expect("token-file", withFile, survives)
	expect("a copied token", copied, errors.IsUnauthorized)
	expect("token", serve(t, "token", lifetime), errors.IsUnauthorized)
	expect("exec-token", serve(t, "exec-token", lifetime/3), survives)
	expect("exec-certificate", serve(t, "exec-certificate", lifetime/3), survives)
	clients.Wait()
}
