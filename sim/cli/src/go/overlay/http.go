//go:build towtank_lockstep_1

// HTTP over the link to towtank: the program's requests, and the calls to its webhooks.

package http

import (
	"bytes"
	"context"
	"crypto/tls"
	towtank "internal/nettrace"
	"io"
	"maps"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
)

var (
	towtankExchanges = map[uint64]*towtankExchange{}
	towtankLastID    uint64
	// The connection never leaves the program, so there is nobody whom a certificate would keep out.
	towtankCaller = &Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}
)

// towtankExchange is a request under way, and then the body of its response.
type towtankExchange struct {
	id       uint64
	context  context.Context
	response *Response
	body     bytes.Buffer
	// Why nothing more will come, which is io.EOF after a whole body.
	end  error
	news chan struct{}
}

func init() {
	towtank.Take = func(frame towtank.Frame) {
		if frame.Kind == towtank.Call {
			go towtankCall(frame)
		} else if exchange := towtankExchanges[frame.ID]; exchange != nil {
			exchange.take(frame)
		}
	}
}

func towtankIsForLink(request *Request) bool {
	url := request.URL
	return url != nil && (url.Scheme == "http" || url.Scheme == "https") && !net.TowtankIsOwn(url.Host)
}

func towtankRoundTrip(request *Request) (*Response, error) {
	var body []byte
	err := request.Context().Err()
	if request.Body != nil && err == nil {
		body, err = io.ReadAll(request.Body)
	}
	_ = request.closeBody()
	if err != nil {
		return nil, err
	}
	fields := [][]byte{[]byte(valueOrDefault(request.Method, MethodGet)), []byte(request.URL.String()), body}
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		for _, value := range request.Header[name] {
			fields = append(fields, []byte(name), []byte(value))
		}
	}
	towtankLastID++
	exchange := &towtankExchange{id: towtankLastID, context: request.Context(), news: make(chan struct{}, 1)}
	towtankExchanges[exchange.id] = exchange
	towtank.Send(towtank.Request, exchange.id, fields...)
	exchange.await(func() bool { return exchange.response != nil })
	if exchange.response == nil {
		return nil, exchange.end
	}
	exchange.response.Request = request
	return exchange.response, nil
}

func (exchange *towtankExchange) take(frame towtank.Frame) {
	switch frame.Kind {
	case towtank.Response:
		code := int(frame.Number(0))
		exchange.response = &Response{
			Status: strconv.Itoa(code) + " " + StatusText(code), StatusCode: code,
			Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
			Header: Header{}, Body: exchange, ContentLength: -1,
		}
		for pair := range slices.Chunk(frame.Fields[3:], 2) {
			exchange.response.Header.Add(string(pair[0]), string(pair[1]))
		}
		exchange.body.Write(frame.Fields[1])
		if frame.Number(2) == 0 {
			exchange.response.ContentLength = int64(exchange.body.Len())
			exchange.finish(io.EOF)
		}
	case towtank.Data:
		exchange.body.Write(frame.Fields[0])
	case towtank.End:
		exchange.finish(io.EOF)
	case towtank.Failure:
		exchange.finish(&net.OpError{Op: "dial", Net: "tcp", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)})
	}
	exchange.wake()
}

func (exchange *towtankExchange) wake() {
	select {
	case exchange.news <- struct{}{}:
	default:
	}
}

func (exchange *towtankExchange) await(isDone func() bool) {
	for !isDone() && exchange.end == nil {
		select {
		case <-exchange.news:
		case <-exchange.context.Done():
			exchange.abandon(context.Cause(exchange.context))
		}
	}
}

func (exchange *towtankExchange) finish(why error) {
	exchange.end = why
	delete(towtankExchanges, exchange.id)
}

func (exchange *towtankExchange) abandon(why error) {
	if exchange.end == nil {
		towtank.Send(towtank.End, exchange.id)
		exchange.finish(why)
		exchange.wake()
	}
}

func (exchange *towtankExchange) Read(into []byte) (int, error) {
	exchange.await(func() bool { return exchange.body.Len() > 0 })
	if exchange.body.Len() > 0 {
		return exchange.body.Read(into)
	}
	return 0, exchange.end
}

// Close gives a reader the error that client-go takes for the ordinary end of a watch.
func (exchange *towtankExchange) Close() error {
	exchange.abandon(net.ErrClosed)
	return nil
}

func towtankCall(call towtank.Frame) {
	code, body, err := towtankPost(call)
	if err != nil {
		towtank.Send(towtank.Failure, call.ID, []byte(err.Error()))
	} else {
		towtank.Send(towtank.Response, call.ID, towtank.Number(int64(code)), body, towtank.Number(0))
	}
}

func towtankPost(call towtank.Frame) (int, []byte, error) {
	url := string(call.Fields[4]) + "://127.0.0.1:" + strconv.FormatInt(call.Number(0), 10) + string(call.Fields[2])
	request, err := NewRequest(MethodPost, url, bytes.NewReader(call.Fields[3]))
	if err != nil {
		return 0, nil, err
	}
	request.Host = string(call.Fields[1])
	request.Header.Set("Content-Type", "application/json")
	response, err := towtankCaller.roundTrip(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response.StatusCode, body, err
}
