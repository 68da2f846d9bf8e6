//! HTTP/1.1 as bytes. A reader gives nothing for what is no HTTP, and an inner nothing for what is not all there yet.

use std::io::Write;

use httparse::{EMPTY_HEADER, Header, Status};
use towtank_apiserver::http::{HttpRequest, HttpResponse, Response};
use towtank_apiserver::{CallOut, Destination};

const MOST_HEADERS: usize = 100;

fn header<'a>(headers: &[Header<'a>], name: &str) -> Option<&'a str> {
    str::from_utf8(headers.iter().find(|it| it.name.eq_ignore_ascii_case(name))?.value).ok()
}

/// With how many bytes it took up. `unstated` is its length if the headers give none.
fn body(headers: &[Header], bytes: &[u8], unstated: usize) -> Option<Option<(Vec<u8>, usize)>> {
    if header(headers, "transfer-encoding").is_none() {
        let length = header(headers, "content-length").map_or(Some(unstated), |length| length.parse().ok())?;
        return Some(bytes.get(..length).map(|body| (body.into(), length)));
    }
    let (mut body, mut used) = (Vec::new(), 0);
    loop {
        let Status::Complete((head, length)) = httparse::parse_chunk_size(&bytes[used..]).ok()? else {
            return Some(None);
        };
        let whole = usize::try_from(length).ok()?.checked_add(2)?;
        let Some(chunk) = bytes[used + head..].get(..whole) else { return Some(None) };
        body.extend_from_slice(chunk.strip_suffix(b"\r\n")?);
        used += head + whole;
        if length == 0 {
            return Some(Some((body, used)));
        }
    }
}

/// Takes the first out of the bytes. Its URI is a whole URL.
pub(super) fn take_request(
    bytes: &mut Vec<u8>,
    scheme: &str,
    destination: &str,
) -> Option<Option<HttpRequest<Vec<u8>>>> {
    let mut headers = [EMPTY_HEADER; MOST_HEADERS];
    let mut head = httparse::Request::new(&mut headers);
    let Status::Complete(start) = head.parse(bytes).ok()? else { return Some(None) };
    let Some((body, length)) = body(head.headers, &bytes[start..], 0)? else { return Some(None) };
    let url = match head.path? {
        path if path.starts_with('/') => {
            format!("{scheme}://{}{path}", header(head.headers, "host").unwrap_or(destination))
        }
        of_proxy => of_proxy.into(),
    };
    let request = HttpRequest::builder().method(head.method?).uri(url);
    let request = head.headers.iter().fold(request, |request, it| request.header(it.name, it.value)).body(body).ok()?;
    bytes.drain(..start + length);
    Some(Some(request))
}

pub(super) fn read_response(bytes: &[u8], has_ended: bool) -> Option<Option<Response>> {
    let mut headers = [EMPTY_HEADER; MOST_HEADERS];
    let mut head = httparse::Response::new(&mut headers);
    let Status::Complete(start) = head.parse(bytes).ok()? else { return Some(None) };
    let rest = if has_ended { bytes.len() - start } else { usize::MAX };
    let Some((body, _)) = body(head.headers, &bytes[start..], rest)? else { return Some(None) };
    HttpResponse::builder().status(head.code?).body(body).ok().map(Some)
}

/// With `goes_on`, the rest of its body is to follow in [chunks](chunk).
pub(super) fn response(response: &Response, goes_on: bool, wants_body: bool) -> Vec<u8> {
    let (status, body) = (response.status(), response.body());
    let mut bytes =
        format!("HTTP/1.1 {} {}\r\n", status.as_str(), status.canonical_reason().unwrap_or("")).into_bytes();
    for (name, value) in response.headers() {
        bytes.extend_from_slice(&[name.as_str().as_bytes(), b": ", value.as_bytes(), b"\r\n"].concat());
    }
    if goes_on {
        bytes.extend_from_slice(b"transfer-encoding: chunked\r\n\r\n");
        bytes.extend(if body.is_empty() { Vec::new() } else { chunk(body) });
    } else if [204, 304].contains(&status.as_u16()) {
        bytes.extend_from_slice(b"\r\n");
    } else {
        _ = write!(bytes, "content-length: {}\r\n\r\n", body.len());
        bytes.extend_from_slice(if wants_body { body } else { &[] });
    }
    bytes
}

/// An empty one is the end.
pub(super) fn chunk(data: &[u8]) -> Vec<u8> {
    [format!("{:x}\r\n", data.len()).as_bytes(), data, b"\r\n"].concat()
}

pub(super) fn review(CallOut { destination: Destination { host, port, path, .. }, review, .. }: &CallOut) -> Vec<u8> {
    let body = review.to_string();
    let head = format!("POST {path} HTTP/1.1\r\nhost: {host}:{port}\r\nconnection: close\r\n");
    format!("{head}content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}", body.len()).into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_is_taken_only_once_it_is_whole_however_it_is_cut() {
        let plain = "PUT /a HTTP/1.1\r\nHost: db\r\nContent-Length: 5\r\n\r\nhello";
        let chunked =
            "PUT /a HTTP/1.1\r\nHost: db\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhe\r\n3\r\nllo\r\n0\r\n\r\n";
        for whole in [plain, chunked] {
            for cut in 0..whole.len() {
                assert!(matches!(take_request(&mut whole[..cut].into(), "http", "x:80"), Some(None)), "{cut}");
            }
            let mut bytes = format!("{whole}GET").into_bytes();
            let request = take_request(&mut bytes, "http", "x:80").flatten().unwrap();
            assert_eq!((request.uri().to_string(), &request.body()[..]), ("http://db/a".into(), &b"hello"[..]));
            assert_eq!(bytes, b"GET");
        }
    }

    #[test]
    fn another_protocol_is_no_request() {
        for bytes in [&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], b"\0\0\0\x08\x04\xd2\x16\x2f", b"*1\r\n$4\r\nPING\r\n"]
        {
            assert!(take_request(&mut bytes.into(), "http", "x:80").is_none());
        }
    }
}
