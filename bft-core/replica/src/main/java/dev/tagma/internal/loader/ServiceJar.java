package dev.tagma.internal.loader;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.MalformedURLException;
import java.net.URL;
import java.net.URLConnection;
import java.net.URLStreamHandler;
import java.nio.file.Path;
import java.util.List;
import java.util.jar.JarEntry;
import java.util.jar.JarFile;
import java.util.zip.ZipFile;

/**
 * The resources in a service's jar, without any that its manifest's {@code Class-Path} names. The
 * file stays open, so it may be moved while it is in use. If {@link #close} is never called, the
 * JVM closes the file once the service's classes are unused.
 */
public final class ServiceJar implements ResourceFinder, AutoCloseable {
  /**
   * The Java release for which a multi-release jar is read. It is fixed, so that replicas on
   * different JDKs load the same classes.
   */
  private static final Runtime.Version RELEASE = Runtime.Version.parse("17");

  private final JarFile file;

  public ServiceJar(Path path) throws IOException {
    file = new JarFile(path.toFile(), false, ZipFile.OPEN_READ, RELEASE);
  }

  @Override
  public List<URL> find(String name) {
    JarEntry entry = file.getJarEntry(name);
    try {
      return entry == null
          ? List.of()
          : List.of(new URL("service-jar", "", -1, "/" + name, handler(entry)));
    } catch (MalformedURLException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private URLStreamHandler handler(JarEntry entry) {
    return new URLStreamHandler() {
      @Override
      protected URLConnection openConnection(URL url) {
        return new URLConnection(url) {
          @Override
          public void connect() {
            connected = true;
          }

          @Override
          public InputStream getInputStream() throws IOException {
            return file.getInputStream(entry);
          }
        };
      }
    };
  }
}
