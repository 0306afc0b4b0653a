package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	isSHA256 = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString
	isSHA1   = regexp.MustCompile(`^[0-9a-f]{40}$`).MatchString
)

// A blob is a file as the hub describes it. Its name is its SHA-256, or for a small one its id in Git.
type blob struct {
	file, name string
	size       int64
}

// fetch returns the path of one of the repo's files in the cache. The error is fs.ErrNotExist if the hub has none.
func (r *repo) fetch(ctx context.Context, file string) (string, error) {
	if r.Offline {
		return "", errors.New("it is not in the cache, and HF_HUB_OFFLINE is set: pull it on another machine, and copy the folder")
	}
	var b blob
	err := retry(ctx, func() (err error) {
		b, err = r.describe(ctx, file)
		return err
	})
	if err != nil {
		return "", err
	}
	path, stored := r.path("snapshots", r.commit, file), r.path("blobs", b.name)
	lockPath := filepath.Join(r.Cache, ".locks", r.folder(), b.name+".lock")
	for _, name := range []string{path, stored, lockPath} {
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			return "", fmt.Errorf("%w: set HF_HOME to a folder that can be written", err)
		}
	}
	lock, err := os.OpenFile(lockPath, os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	if !b.matches(stored) {
		if err := retry(ctx, func() error { return r.download(ctx, b, stored) }); err != nil {
			return "", err
		}
	}
	target, err := filepath.Rel(filepath.Dir(path), stored)
	if old, _ := os.Readlink(path); err != nil || old == target {
		return path, err
	}
	_ = os.Remove(path) // Symlink reports it if it is still there.
	return path, os.Symlink(target, path)
}

// A passing error is worth another attempt.
type passing struct{ error }

func (p passing) Unwrap() error { return p.error }

var retryPause = 500 * time.Millisecond

func retry(ctx context.Context, attempt func() error) error {
	const attempts = 4
	for n := 1; ; n++ {
		err := attempt()
		if _, passes := errors.AsType[passing](err); !passes || n == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(retryPause * time.Duration(n)):
		}
	}
}

func (r *repo) request(ctx context.Context, client *http.Client, method, file string, from int64) (*http.Response, error) {
	address := fmt.Sprintf("%s/%s/resolve/%s/%s", r.Endpoint, r.name, cmp.Or(r.commit, r.revision), file)
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, fmt.Errorf("HF_ENDPOINT: %w", err)
	}
	if request.Header.Set("Accept-Encoding", "identity"); r.Token != "" {
		request.Header.Set("Authorization", "Bearer "+r.Token) // net/http drops it on a redirect to another domain.
	}
	if from > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, passing{fmt.Errorf("the hub cannot be reached; on a box without a network, copy the model's folder to it: %w", err)}
	}
	switch code := response.StatusCode; {
	case code < http.StatusBadRequest:
		return response, nil
	case code == http.StatusNotFound:
		err = fmt.Errorf("the hub has no %s for it: %w", file, fs.ErrNotExist)
	case code == http.StatusUnauthorized || code == http.StatusForbidden:
		err = fmt.Errorf("the hub answered %s: check the name, or set HF_TOKEN if the model is private or gated", response.Status)
	default:
		err = passing{fmt.Errorf("the hub answered %s for %s", response.Status, file)}
	}
	return nil, errors.Join(err, response.Body.Close())
}

// patience is how long the hub may stay silent.
func patience(variable string) time.Duration {
	seconds, _ := strconv.Atoi(os.Getenv(variable))
	return time.Duration(min(3600, max(30, seconds))) * time.Second
}

func (r *repo) describe(ctx context.Context, file string) (blob, error) {
	// The answer that names the checksum is a redirect to the file itself.
	client := &http.Client{Timeout: patience("HF_HUB_ETAG_TIMEOUT"), CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if next.Response.Header.Get("X-Linked-Etag") != "" && next.Response.Header.Get("X-Linked-Size") != "" || len(via) > 5 {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	response, err := r.request(ctx, client, http.MethodHead, file, 0)
	if err != nil {
		return blob{}, err
	}
	defer response.Body.Close()
	header := response.Header.Get
	b := blob{file: file, name: strings.Trim(strings.TrimPrefix(cmp.Or(header("X-Linked-Etag"), header("Etag")), "W/"), `"`)}
	b.size, err = strconv.ParseInt(cmp.Or(header("X-Linked-Size"), header("Content-Length")), 10, 64)
	if r.commit = cmp.Or(r.commit, header("X-Repo-Commit")); err != nil || !isSHA1(r.commit) || !isSHA1(b.name) && !isSHA256(b.name) {
		return b, fmt.Errorf("%s does not answer as a model hub does: check HF_ENDPOINT", response.Request.URL.Host)
	}
	return b, nil
}

func (b *blob) matches(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	hash := sha256.New()
	if isSHA1(b.name) {
		hash = sha1.New()
		fmt.Fprintf(hash, "blob %d\x00", b.size)
	}
	_, err = io.Copy(hash, file)
	return err == nil && hex.EncodeToString(hash.Sum(nil)) == b.name
}

// download carries on where an earlier attempt stopped.
func (r *repo) download(ctx context.Context, b blob, path string) error {
	file, err := os.OpenFile(path+".incomplete", os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	done, err := file.Seek(0, io.SeekEnd)
	if err == nil && done < b.size {
		err = r.receive(ctx, b, file, done)
	}
	if err = errors.Join(err, file.Sync()); err != nil {
		return err
	}
	if !b.matches(file.Name()) {
		return errors.Join(passing{fmt.Errorf("%s does not have the checksum that the hub gave", b.file)}, os.Remove(file.Name()))
	}
	return os.Rename(file.Name(), path)
}

func (r *repo) receive(ctx context.Context, b blob, file *os.File, done int64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := patience("HF_HUB_DOWNLOAD_TIMEOUT")
	watchdog := time.AfterFunc(silence, cancel)
	defer watchdog.Stop()
	response, err := r.request(ctx, http.DefaultClient, http.MethodGet, b.file, done)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		if done, err = 0, file.Truncate(0); err != nil {
			return err
		}
	}
	to := io.Writer(file)
	if r.Progress != nil {
		progress := r.Progress(b.file, done, b.size)
		defer progress.Close()
		to = io.MultiWriter(file, progress)
	}
	for done < b.size {
		watchdog.Reset(silence)
		n, err := io.CopyN(to, response.Body, min(256<<10, b.size-done))
		if _, onDisk := errors.AsType[*fs.PathError](err); onDisk {
			return err
		} else if done += n; err != nil {
			return passing{fmt.Errorf("the download of %s broke off, and will resume when it is pulled again: %w", b.file, err)}
		}
	}
	return nil
}
