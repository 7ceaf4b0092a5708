package dev.tagma.internal.loader;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URL;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** Where a service's class files and other resources come from. */
public interface Resources {
  /** Returns the resources with a name such as {@code com/acme/Ledger.class}, in search order. */
  List<URL> find(String name);

  /** Returns the resources that a class loader sees. */
  static Resources of(ClassLoader loader) {
    return name -> {
      try {
        return Collections.list(loader.getResources(name));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    };
  }

  default Optional<URL> locate(String className) {
    return find(className.replace('.', '/') + ".class").stream().findFirst();
  }

  default Optional<byte[]> classFile(String className) {
    return locate(className).map(url -> {
      try (InputStream in = url.openStream()) {
        return in.readAllBytes();
      } catch (IOException e) {
        throw new UncheckedIOException("cannot read " + url, e);
      }
    });
  }
}
