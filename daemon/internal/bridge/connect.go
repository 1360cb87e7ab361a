package bridge

import (
	"bufio"
	"cmp"
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/awcp-mount/awcp-mount/protocol"
)

// become turns a shell into a bridge. It gets values as lines to read, and never as code.
//
//go:embed become.sh
var become string

// The lines that the script and the bridge print. A login may print up to maxNoise bytes of others.
const (
	machineLine = "awcp-mount:machine "
	sendLine    = "awcp-mount:send"
	unfitLine   = "awcp-mount:unfit "
	readyLine   = "awcp-mount:ready "
	maxNoise    = 1 << 20
)

// A process is a command's standard input and output.
type process struct {
	*bufio.Reader
	io.Writer
	// end stops the command, and returns how it ended.
	end func() error
}

func (p process) Close() error {
	_ = p.end() // it has just been told to stop
	return nil
}

// Connect is part of Machine.
func (l Local) Connect(ctx context.Context, shell Shell) (Stream, error) {
	p, err := shell.start()
	if err != nil {
		return Stream{}, err
	}
	if shell.Program == "" {
		go ownBuild() //nolint:errcheck // The checksum is worked out while the command logs in. Its user gets the error.
	}
	detach := context.AfterFunc(ctx, func() { _ = p.Close() })
	stream, err := l.greet(p, shell)
	if detach() && err == nil {
		return stream, nil
	}
	if ended := p.end(); protocol.CodeOf(err) == "" {
		err = ended
	}
	return Stream{}, cmp.Or(context.Cause(ctx), err)
}

func (s Shell) start() (process, error) {
	running, stop := context.WithCancel(context.Background())
	cmd, complaints, err := s.prepare(running)
	var in io.WriteCloser
	var out, theirs *os.File
	if err == nil {
		out, theirs, err = os.Pipe() // Wait would close that of StdoutPipe with the last words unread
	}
	if err == nil {
		defer theirs.Close()
		cmd.Stdout = theirs
		in, err = cmd.StdinPipe()
	}
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		stop()
		_ = out.Close()
		return process{}, err
	}
	return process{bufio.NewReaderSize(out, bufferSize), in, sync.OnceValue(func() error {
		_, _ = in.Close(), out.Close()
		stop()
		exit := cmd.Wait()
		return s.failure(exit, complaints.String())
	})}, nil
}

// greet leads the shell through the script, and returns the stream to the bridge that it becomes.
func (l Local) greet(p process, shell Shell) (Stream, error) {
	_, _ = io.WriteString(p, become) // a command that has ended shows in what is read
	var program *build
	for noise := 0; noise < maxNoise; {
		text, err := p.ReadSlice('\n')
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return Stream{}, err
		}
		noise += len(text)
		switch line := strings.TrimSpace(string(text)); {
		case strings.HasPrefix(line, machineLine) && shell.Program != "":
			_, _ = fmt.Fprintln(p, "-", "-", shell.Program)
		case strings.HasPrefix(line, machineLine) && program == nil:
			if program, err = l.buildFor(strings.TrimPrefix(line, machineLine)); err != nil {
				return Stream{}, protocol.ErrorOf(err, protocol.SetupFailed)
			}
			_, _ = fmt.Fprintln(p, program.sum, program.size)
		case line == sendLine && program != nil:
			if shell.Tell != nil {
				shell.Tell("copying awcp-mount there, " + humanize.IBytes(uint64(program.size)))
			}
			_, _ = io.Copy(p, io.NewSectionReader(program.file, 0, program.size))
		case strings.HasPrefix(line, unfitLine):
			_, _ = p.Discard(maxNoise) // by its end the complaint has arrived
			return Stream{}, protocol.Errorf(protocol.SetupFailed, "awcp-mount cannot be put in %.200s there, or cannot run from it: %v", strings.TrimPrefix(line, unfitLine), p.end()).
				WithHint("make room there, have its login set AWCP_HOME to another folder, or install it and add ?program=awcp-mount to the URL")
		case strings.HasPrefix(line, readyLine):
			theirs, rest, _ := strings.Cut(strings.TrimPrefix(line, readyLine), " ")
			host, path, _ := strings.Cut(rest, " ")
			if theirs != version {
				return Stream{}, protocol.Errorf(protocol.Declined, "the awcp-mount there is of a version that cannot work with this one").WithHint("install the same on both")
			}
			return Stream{p, path, host}, nil
		}
	}
	return Stream{}, protocol.Errorf(protocol.TransportError, "%s printed much, but opened no shell", shell.Argv[0]).WithHint("check what a login there runs")
}
