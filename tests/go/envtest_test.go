// Package envtest_test is a suite as a Go user writes one. It needs KUBEBUILDER_ASSETS from `towtank envtest`,
// and the binary in TOWTANK.
package envtest_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
	"sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

var settings = metav1.ObjectMeta{Namespace: "default", Name: "settings"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t testing.TB) (*envtest.Environment, *kubernetes.Clientset) {
	environment := &envtest.Environment{UseExistingCluster: ptr.To(false)}
	cfg, err := environment.Start()
	must(t, err)
	t.Cleanup(func() { must(t, environment.Stop()) })
	return environment, kubernetes.NewForConfigOrDie(cfg)
}

// startCopier runs an operator that gives the ConfigMap `settings` a Secret of that name.
func startCopier(t *testing.T, admin *rest.Config) {
	cfg := rest.CopyConfig(admin)
	cfg.UserAgent = "copier"
	manager, err := ctrl.NewManager(cfg, ctrl.Options{
		Metrics:    server.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: ptr.To(true)},
	})
	must(t, err)
	copyMap := func(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
		var owner corev1.ConfigMap
		if err := manager.GetClient().Get(ctx, request.NamespacedName, &owner); err != nil || owner.Name != settings.Name {
			return ctrl.Result{}, client.IgnoreNotFound(err)
		}
		secret := &corev1.Secret{ObjectMeta: settings}
		if err := ctrl.SetControllerReference(&owner, secret, manager.GetScheme()); err != nil {
			return ctrl.Result{}, err
		}
		return ctrl.Result{}, client.IgnoreAlreadyExists(manager.GetClient().Create(ctx, secret))
	}
	must(t, ctrl.NewControllerManagedBy(manager).For(&corev1.ConfigMap{}).Complete(reconcile.Func(copyMap)))
	stopped := make(chan error)
	go func() { stopped <- manager.Start(t.Context()) }()
	t.Cleanup(func() { must(t, <-stopped) })
}

func createSettings(t *testing.T, api *kubernetes.Clientset) {
	_, err := api.CoreV1().ConfigMaps("default").Create(t.Context(), &corev1.ConfigMap{ObjectMeta: settings}, metav1.CreateOptions{})
	must(t, err)
}

func awaitSecret(t *testing.T, api *kubernetes.Clientset, isWanted bool) {
	t.Helper()
	must(t, wait.PollUntilContextTimeout(t.Context(), 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := api.CoreV1().Secrets("default").Get(ctx, settings.Name, metav1.GetOptions{})
		return errors.IsNotFound(err) != isWanted, client.IgnoreNotFound(err)
	}))
}

func requireText(t *testing.T, text []byte, err error, wanted string) {
	t.Helper()
	must(t, err)
	if !strings.Contains(string(text), wanted) {
		t.Fatalf("%q is not in %.2000s", wanted, text)
	}
}

func TestAFaultStrikesAndIsOnTheTimeline(t *testing.T) {
	timeline, roles := filepath.Join(t.TempDir(), "timeline.html"), filepath.Join(t.TempDir(), "roles.yaml")
	t.Setenv("TOWTANK_HTML", timeline)
	t.Setenv("TOWTANK_RBAC", roles)
	const told = "fail create Secret by client/copier with 500, 2 times"
	t.Run("while it runs", func(t *testing.T) {
		environment, api := start(t)
		fault := `fail: {process: client/copier, verb: create, kind: Secret, times: 2}`
		must(t, api.RESTClient().Post().AbsPath("/towtank/faults").Body([]byte(fault)).Do(t.Context()).Error())
		startCopier(t, environment.Config)
		createSettings(t, api)
		awaitSecret(t, api, true)

		faults, err := api.RESTClient().Get().AbsPath("/towtank/faults").DoRaw(t.Context())
		requireText(t, faults, err, `"struck":true`)
		page, err := api.RESTClient().Get().AbsPath("/towtank/timeline").DoRaw(t.Context())
		requireText(t, page, err, told)
	})
	page, err := os.ReadFile(timeline)
	requireText(t, page, err, told)
	manifests, err := os.ReadFile(roles)
	requireText(t, manifests, err, "default:copier")
}

func TestOnlyAnAdministratorMakesFaults(t *testing.T) {
	environment, _ := start(t)
	jane, err := environment.AddUser(envtest.User{Name: "jane"}, nil)
	must(t, err)
	request := kubernetes.NewForConfigOrDie(jane.Config()).RESTClient().Post().AbsPath("/towtank/faults")
	if err := request.Body([]byte(`fail: {}`)).Do(t.Context()).Error(); !errors.IsForbidden(err) {
		t.Fatalf("wanted a 403, got %v", err)
	}
}

func TestGarbageIsCollectedOnRequest(t *testing.T) {
	t.Setenv("TOWTANK_CONTROLLERS", "garbage-collector")
	environment, api := start(t)
	startCopier(t, environment.Config)
	createSettings(t, api)
	awaitSecret(t, api, true)
	must(t, api.CoreV1().ConfigMaps("default").Delete(t.Context(), settings.Name, metav1.DeleteOptions{}))
	awaitSecret(t, api, false)
}

func TestAServerThatStartsAgainDoesNotPretendToHaveItsObjects(t *testing.T) {
	environment, _ := start(t)
	must(t, environment.ControlPlane.APIServer.Stop())
	if environment.ControlPlane.APIServer.Start() == nil {
		t.Fatal("it has started, without them")
	}
}

// BenchmarkStartAndStop runs on the real binaries too.
func BenchmarkStartAndStop(b *testing.B) {
	for b.Loop() {
		environment := &envtest.Environment{UseExistingCluster: ptr.To(false)}
		_, err := environment.Start()
		must(b, err)
		must(b, environment.Stop())
	}
}
