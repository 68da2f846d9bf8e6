package main

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const finalizer = "example.com/claim"

// Mistakes are those that this operator can be told to make. None shows unless something goes wrong.
type Mistakes struct {
	MarkFirst, TrustCache, NoFinalizer bool
}

// StoreReconciler gives each Store a claim and a Secret of its name, and deletes the claim with the Store.
type StoreReconciler struct {
	client.Client
	// Live reads past the cache.
	Live     client.Reader
	Mistakes Mistakes
	// The Stores that this process has seen, for NoFinalizer.
	seen sync.Map
}

// SetupWithManager registers the controller.
func (r *StoreReconciler) SetupWithManager(manager ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(manager).For(&Store{}).Complete(r)
}

// Reconcile brings one Store to its end state.
func (r *StoreReconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	return ctrl.Result{}, r.reconcile(ctx, request.NamespacedName)
}

func (r *StoreReconciler) reconcile(ctx context.Context, key types.NamespacedName) error {
	store := &Store{}
	if r.Mistakes.TrustCache && r.Get(ctx, key, store) == nil && store.DeletionTimestamp != nil {
		return r.finalize(ctx, store)
	}
	// A cache that was filled from a lagging server can show a Store that is long gone.
	if err := r.Live.Get(ctx, key, store); apierrors.IsNotFound(err) {
		return r.forget(ctx, key)
	} else if err != nil {
		return err
	}
	if store.DeletionTimestamp != nil {
		return r.finalize(ctx, store)
	}
	if r.Mistakes.NoFinalizer {
		r.seen.Store(key, true)
	} else if controllerutil.AddFinalizer(store, finalizer) {
		if err := r.Update(ctx, store); err != nil {
			return err
		}
	}
	if err := r.ensure(ctx, store, claimOf(store)); err != nil || store.Status.Provisioned {
		return err
	}
	return r.provision(ctx, store)
}

func (r *StoreReconciler) provision(ctx context.Context, store *Store) error {
	secret := &corev1.Secret{ObjectMeta: metaOf(store), StringData: map[string]string{"password": rand.Text()}}
	if err := ctrl.SetControllerReference(store, secret, r.Scheme()); err != nil {
		return err
	}
	store.Status.Provisioned = true
	if r.Mistakes.MarkFirst {
		if err := r.Status().Update(ctx, store); err != nil {
			return err
		}
		return r.ensure(ctx, store, secret)
	}
	if err := r.ensure(ctx, store, secret); err != nil {
		return err
	}
	return r.Status().Update(ctx, store)
}

// ensure creates an object. One of an earlier Store of this name has to go first, so that is an error to retry.
func (r *StoreReconciler) ensure(ctx context.Context, store *Store, object client.Object) error {
	if err := r.Live.Get(ctx, client.ObjectKeyFromObject(object), object); apierrors.IsNotFound(err) {
		return r.Create(ctx, object)
	} else if err != nil {
		return err
	}
	owner := metav1.GetControllerOf(object)
	if object.GetDeletionTimestamp() != nil || owner != nil && owner.UID != store.UID {
		return errors.New("an object of an earlier Store is still there")
	}
	return nil
}

func (r *StoreReconciler) finalize(ctx context.Context, store *Store) error {
	if !controllerutil.RemoveFinalizer(store, finalizer) {
		return nil
	}
	if err := client.IgnoreNotFound(r.Delete(ctx, claimOf(store))); err != nil {
		return err
	}
	return client.IgnoreNotFound(r.Update(ctx, store))
}

// forget deletes the claim of a Store that has gone with no finalizer, if this process knew of it.
func (r *StoreReconciler) forget(ctx context.Context, key types.NamespacedName) error {
	if _, wasSeen := r.seen.Load(key); !wasSeen {
		return nil
	}
	claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	return client.IgnoreNotFound(r.Delete(ctx, claim))
}

func metaOf(store *Store) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: store.Namespace, Name: store.Name}
}

// claimOf has no owner, as is usual for claims, so it is up to the operator to delete it.
func claimOf(store *Store) *corev1.PersistentVolumeClaim {
	size := resource.NewQuantity(store.Spec.Gibibytes<<30, resource.BinarySI)
	return &corev1.PersistentVolumeClaim{
		ObjectMeta: metaOf(store),
		Spec: corev1.PersistentVolumeClaimSpec{
			AccessModes: []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce},
			Resources:   corev1.VolumeResourceRequirements{Requests: corev1.ResourceList{corev1.ResourceStorage: *size}},
		},
	}
}
