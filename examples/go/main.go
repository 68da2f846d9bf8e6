// The operator of Stores, laid out as kubebuilder would. It knows nothing of towtank.
package main

import (
	"flag"
	"fmt"
	"os"

	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
)

func main() {
	var mistakes Mistakes
	flag.BoolVar(&mistakes.MarkFirst, "mark-first", false, "record a Store as provisioned before its Secret exists")
	flag.BoolVar(&mistakes.TrustCache, "trust-cache", false, "delete a claim on the word of the cache")
	flag.BoolVar(&mistakes.NoFinalizer, "no-finalizer", false, "delete a claim only on seeing its Store go")
	metrics := flag.String("metrics-bind-address", "127.0.0.1:8080", "where metrics are served, or 0")
	probes := flag.String("health-probe-bind-address", "127.0.0.1:8081", "where probes are served, or 0")
	elects := flag.Bool("leader-elect", false, "work only while holding the lease")
	flag.Parse()
	ctrl.SetLogger(zap.New())

	err := run(mistakes, ctrl.Options{
		Metrics:                metricsserver.Options{BindAddress: *metrics},
		HealthProbeBindAddress: *probes,
		LeaderElection:         *elects,
		LeaderElectionID:       "stores.example.com",
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(mistakes Mistakes, options ctrl.Options) error {
	options.Scheme = runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(options.Scheme))
	addStoreToScheme(options.Scheme)
	manager, err := ctrl.NewManager(ctrl.GetConfigOrDie(), options)
	if err != nil {
		return err
	}
	reconciler := &StoreReconciler{Client: manager.GetClient(), Live: manager.GetAPIReader(), Mistakes: mistakes}
	if err := reconciler.SetupWithManager(manager); err != nil {
		return err
	}
	if err := manager.AddHealthzCheck("healthz", healthz.Ping); err != nil {
		return err
	}
	return manager.Start(ctrl.SetupSignalHandler())
}
