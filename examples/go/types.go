package main

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// A Store is a volume and the password to it.
type Store struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              StoreSpec   `json:"spec"`
	Status            StoreStatus `json:"status,omitzero"`
}

// StoreSpec is what a user asks for.
type StoreSpec struct {
	Gibibytes int64 `json:"gibibytes"`
}

// StoreStatus is how far the operator has come.
type StoreStatus struct {
	// Provisioned says that the password has been made, which must happen only once.
	Provisioned bool `json:"provisioned,omitempty"`
}

// StoreList is a list of Stores.
type StoreList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Store `json:"items"`
}

func addStoreToScheme(scheme *runtime.Scheme) {
	version := schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Store{}, &StoreList{})
	metav1.AddToGroupVersion(scheme, version)
}

// DeepCopyObject is part of runtime.Object.
func (store *Store) DeepCopyObject() runtime.Object {
	return &Store{store.TypeMeta, *store.ObjectMeta.DeepCopy(), store.Spec, store.Status}
}

// DeepCopyObject is part of runtime.Object.
func (list *StoreList) DeepCopyObject() runtime.Object {
	copied := &StoreList{TypeMeta: list.TypeMeta, ListMeta: *list.ListMeta.DeepCopy()}
	for _, store := range list.Items {
		copied.Items = append(copied.Items, *store.DeepCopyObject().(*Store))
	}
	return copied
}
