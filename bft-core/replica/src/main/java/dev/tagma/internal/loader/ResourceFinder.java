package dev.tagma.internal.loader;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.URL;
import java.util.Collections;
import java.util.List;
import java.util.Optional;

/** A source of a service's class files and other resources, such as a jar or a class loader. */
public interface ResourceFinder {
  /** Returns the resources with a name such as {@code com/acme/Ledger.class}, in search order. */
  List<URL> find(String name);

  /** Returns the resources that a class loader sees. */
  static ResourceFinder of(ClassLoader loader) {
    return name -> {
      try {
        return Collections.list(loader.getResources(name));
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    };
  }

  /** Returns the location of the class file for a class name such as {@code com.acme.Ledger}. */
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
