// A program that tries, by its first argument, each thing that lockstep has a rule for. It needs no module but Go's own.
package main

import (
	crypto "crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"math/rand"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

var modes = map[string]func(){
	"chance":  chance,
	"hour":    func() { time.Sleep(time.Hour); record("woke", time.Now().UTC().Format("15:04")) },
	"spin":    spin,
	"block":   block,
	"garbage": garbage,
	"outside": outside,
	"webhook": webhook,
	"elect":   elect,
	"order":   order,
	"quit":    func() { time.Sleep(100 * time.Second); os.Exit(0) },
	"address": func() { time.Sleep(time.Second); record("address", fmt.Sprintf("%p", new([1 << 16]byte))) },
	"panic":   func() { time.Sleep(time.Second); panic("out of cheese") },
	"say":     func() { record(os.Args[2], "") },
}

func main() {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM)
	modes[os.Args[1]]()
	<-signals
}

// record creates a ConfigMap, as a program in a pod would.
func record(name, value string) {
	object := map[string]any{"metadata": map[string]string{"name": name}, "data": map[string]string{"value": value}}
	fmt.Println("recorded", name, send(http.MethodPost, "configmaps", object))
}

// send makes a request in the program's own namespace, and gives the code of the answer.
func send(method, path string, object any) int {
	namespace, err := os.ReadFile("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
	check(err)
	body, err := json.Marshal(object)
	check(err)
	host := net.JoinHostPort(os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT"))
	url := fmt.Sprintf("https://%s/api/v1/namespaces/%s/%s", host, namespace, path)
	request, err := http.NewRequest(method, url, strings.NewReader(string(body)))
	check(err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(err)
	check(response.Body.Close())
	return response.StatusCode
}

// order records a text that is mostly the same, but not always.
func order() {
	text := ""
	for key := range map[string]bool{"a": true, "b": true} {
		text += key
	}
	record("order", text)
}

// elect renews a lock for ever, in the way that came before Leases.
func elect() {
	for method, path := http.MethodPost, "configmaps"; ; method, path = http.MethodPut, "configmaps/lock" {
		record := map[string]string{"control-plane.alpha.kubernetes.io/leader": time.Now().String()}
		send(method, path, map[string]any{"metadata": map[string]any{"name": "lock", "annotations": record}})
		time.Sleep(2 * time.Second)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// chance records all that differs between two runs of an ordinary binary.
func chance() {
	var order, picks, finishes []int
	numbers := map[int]bool{}
	for number := range 20 {
		numbers[number] = true
	}
	for number := range numbers {
		order = append(order, number)
	}
	ready := make(chan int)
	close(ready)
	var group sync.WaitGroup
	var lock sync.Mutex
	for number := range 20 {
		select {
		case <-ready:
			picks = append(picks, 0)
		case <-ready:
			picks = append(picks, 1)
		}
		group.Go(func() {
			time.Sleep(time.Duration(rand.Intn(3)) * time.Second)
			lock.Lock()
			defer lock.Unlock()
			finishes = append(finishes, number)
		})
	}
	group.Wait()
	record("order", fmt.Sprint(order))
	record("picks", fmt.Sprint(picks))
	record("finishes", fmt.Sprint(finishes))
	record("secret", crypto.Text())
}

func spin() {
	for start := time.Now(); time.Since(start) < time.Second; {
		runtime.KeepAlive(start)
	}
}

func block() {
	ends := make([]int, 2)
	check(syscall.Pipe(ends))
	_, err := syscall.Read(ends[0], make([]byte, 1))
	check(err)
}

var kept []byte

func garbage() {
	for range 3000 {
		kept = make([]byte, 100<<10)
		fmt.Println(len(kept))
		time.Sleep(time.Millisecond)
	}
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	record("collections", fmt.Sprint(stats.NumGC))
}

func outside() {
	get := func(url string) string {
		response, err := http.Get(url)
		if err != nil {
			return "refused"
		}
		body, err := io.ReadAll(response.Body)
		check(err)
		return fmt.Sprint(response.StatusCode, " ", string(body))
	}
	record("canned", get("http://db.default.svc:8080/role"))
	record("other", get("http://db.default.svc:8080/other"))
	_, err := net.Dial("tcp", "db.default.svc:5432")
	record("socket", fmt.Sprint(err != nil))
	record("child", fmt.Sprint(exec.Command("/bin/true").Run() != nil))
}

// webhook refuses every write that it is asked about.
func webhook() {
	folder := filepath.Join(os.TempDir(), "k8s-webhook-server", "serving-certs")
	refuse := func(writer http.ResponseWriter, request *http.Request) {
		var review struct{ Request struct{ UID string } }
		check(json.NewDecoder(request.Body).Decode(&review))
		check(json.NewEncoder(writer).Encode(map[string]any{
			"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
			"response": map[string]any{"uid": review.Request.UID, "allowed": false, "status": map[string]int{"code": 418}},
		}))
	}
	certificate, key := filepath.Join(folder, "tls.crt"), filepath.Join(folder, "tls.key")
	check(http.ListenAndServeTLS("127.0.0.1:9443", certificate, key, http.HandlerFunc(refuse)))
}
