package dev.tagma.internal.bench;

import dev.tagma.Bytes;
import dev.tagma.internal.error.ConfigException;
import dev.tagma.internal.error.FatalException;
import dev.tagma.internal.text.Text;
import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.function.Function;
import java.util.jar.JarFile;
import java.util.random.RandomGenerator;

/**
 * A user's generator of commands or of queries. It is a {@code Function<RandomGenerator, Bytes>},
 * as the simulator's generators are, so one class can serve both.
 */
public record CallGenerator(Function<RandomGenerator, ?> function, boolean makesQueries) {
  /** Returns a loader for the generators in a jar, which see Tagma's classes too. */
  public static ClassLoader loaderOf(Path jar) {
    try {
      // The loader would report an unreadable jar only as a missing class.
      new JarFile(jar.toFile()).close();
      return new URLClassLoader(
          new URL[] {jar.toUri().toURL()}, CallGenerator.class.getClassLoader());
    } catch (IOException e) {
      throw ConfigException.unreadable(jar, e);
    }
  }

  /** Instantiates a generator's class. */
  @SuppressWarnings("unchecked") // Wrong type arguments fail in next(), with a message.
  public static CallGenerator load(ClassLoader loader, String name, boolean makesQueries) {
    String what = "the generator " + Text.printable(name);
    try {
      Class<?> type = Class.forName(name, false, loader);
      ConfigException.require(
          Function.class.isAssignableFrom(type),
          what + " must implement Function<RandomGenerator, Bytes>");
      return new CallGenerator(
          (Function<RandomGenerator, ?>) type.getConstructor().newInstance(), makesQueries);
    } catch (ClassNotFoundException e) {
      throw new ConfigException(what + " is not in the jar; name its jar with --generator-jar", e);
    } catch (InvocationTargetException e) {
      throw new ConfigException("the constructor of " + what + " threw: " + Text.reason(e), e);
    } catch (ReflectiveOperationException e) {
      throw new ConfigException(
          what + " must be a public class, with a public constructor that takes no arguments", e);
    } catch (LinkageError e) {
      throw new ConfigException(what + " cannot be loaded: " + Text.printable(e.toString()), e);
    }
  }

  Bytes next(RandomGenerator random) {
    Object request;
    try {
      request = function.apply(random);
    } catch (RuntimeException | LinkageError e) {
      throw new FatalException(name() + " threw " + Text.printable(e.toString()), e);
    }
    if (request instanceof Bytes bytes) {
      return bytes;
    }
    throw new FatalException(name() + " must return dev.tagma.Bytes");
  }

  private String name() {
    return "the generator " + function.getClass().getName();
  }
}
