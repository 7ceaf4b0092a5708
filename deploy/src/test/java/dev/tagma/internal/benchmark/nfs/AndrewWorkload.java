package dev.tagma.internal.benchmark.nfs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tagma.Bytes;
import dev.tagma.internal.nfs.testing.NfsClient;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/**
 * A file-system workload with the five phases of the modified Andrew benchmark: make directories,
 * copy, stat, read and compile. It works on several copies of a tree of Java sources. The NFS
 * client remembers file handles, and caches neither attributes nor data.
 *
 * <p>See section 8.2.1 of the PBFT paper (Castro and Liskov, 2002), which uses 100 or 500 copies
 * where this class uses {@link #COPIES}.
 */
final class AndrewWorkload {
  private static final int COPIES = 5;
  private static final int TRANSFER_BYTES = 1 << 20;

  private final JavaCompiler compiler = ToolProvider.getSystemJavaCompiler();
  private final List<Path> directories = new ArrayList<>();
  private final Map<Path, Bytes> sources = new TreeMap<>();

  AndrewWorkload(Path tree) throws IOException {
    try (Stream<Path> all = Files.walk(tree)) {
      for (Path path : all.sorted().toList()) {
        Path name = tree.getParent().relativize(path);
        if (Files.isDirectory(path)) {
          directories.add(name);
        } else {
          sources.put(name, Bytes.of(Files.readAllBytes(path)));
        }
      }
    }
  }

  /**
   * Runs the five phases in the directory {@code root}. It passes each phase with its name to
   * {@code timer}, which must run the phase.
   */
  void run(NfsClient nfs, Bytes root, BiConsumer<String, Runnable> timer) {
    List<TreeCopy> copies = IntStream.range(0, COPIES)
        .mapToObj(i -> new TreeCopy(nfs, nfs.mkdir(root, "copy" + i, 0755)))
        .toList();
    timer.accept("1 make directories", () -> copies.forEach(TreeCopy::makeDirectories));
    timer.accept("2 copy", () -> copies.forEach(copy -> sources.forEach(copy::write)));
    timer.accept("3 stat", () -> copies.forEach(TreeCopy::stat));
    timer.accept("4 read", () -> copies.forEach(copy -> sources.keySet().forEach(copy::read)));
    timer.accept("5 compile", () -> copies.forEach(TreeCopy::compile));
  }

  @Override
  public String toString() {
    return "%s copies of %s files in %s directories, with %s bytes"
        .formatted(
            COPIES,
            sources.size(),
            directories.size(),
            sources.values().stream().mapToInt(Bytes::size).sum());
  }

  /** One copy of the source tree on the NFS server. */
  private final class TreeCopy {
    private final NfsClient nfs;
    private final Bytes root;
    private final Map<Path, Bytes> handles = new HashMap<>();

    TreeCopy(NfsClient nfs, Bytes root) {
      this.nfs = nfs;
      this.root = root;
    }

    void makeDirectories() {
      directories.forEach(path ->
          handles.put(path, nfs.mkdir(parentHandle(path), path.getFileName().toString(), 0755)));
    }

    void write(Path path, Bytes content) {
      handles.put(path, nfs.create(parentHandle(path), path.getFileName().toString(), 0644));
      nfs.write(handles.get(path), 0, content);
    }

    void stat() {
      for (Path path : directories) {
        nfs.list(
            handles.get(path), 32_768, true, entry -> nfs.stat(entry.handle().orElseThrow()));
      }
    }

    String read(Path path) {
      Bytes content = nfs.read(handles.get(path), 0, (int)
          Math.min(TRANSFER_BYTES, nfs.stat(handles.get(path)).size()));
      assertThat(content).isEqualTo(sources.get(path));
      return content.toUtf8();
    }

    void compile() {
      List<JavaFileObject> inputs =
          sources.keySet().stream().<JavaFileObject>map(NfsSourceFile::new).toList();
      try (JavaFileManager files =
          new ForwardingJavaFileManager<>(compiler.getStandardFileManager(null, null, UTF_8)) {
            @Override
            public JavaFileObject getJavaFileForOutput(
                Location location, String name, JavaFileObject.Kind kind, FileObject sibling) {
              return new NfsClassFile(
                  directories.get(0).resolve(name.replace('.', '/') + kind.extension));
            }
          }) {
        assertThat(compiler
                .getTask(null, files, null, List.of("-proc:none"), null, inputs)
                .call())
            .isTrue();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }

    private Bytes parentHandle(Path path) {
      return handles.getOrDefault(path.getParent(), root);
    }

    /** A source file that the compiler reads over NFS. */
    private final class NfsSourceFile extends SimpleJavaFileObject {
      private final Path path;

      NfsSourceFile(Path path) {
        super(URI.create("nfs:///" + path), Kind.SOURCE);
        this.path = path;
      }

      @Override
      public CharSequence getCharContent(boolean ignoreEncodingErrors) {
        return read(path);
      }
    }

    /** A class file that is written over NFS when the compiler closes it. */
    private final class NfsClassFile extends SimpleJavaFileObject {
      private final Path path;

      NfsClassFile(Path path) {
        super(URI.create("nfs:///" + path), Kind.CLASS);
        this.path = path;
      }

      @Override
      public OutputStream openOutputStream() {
        return new ByteArrayOutputStream() {
          @Override
          public void close() {
            TreeCopy.this.write(path, Bytes.of(toByteArray()));
          }
        };
      }
    }
  }
}
