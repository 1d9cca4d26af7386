# Keeps a large block in each of many situations, and prints a line of JSON for
# each with the frames that Ruby's own backtrace has there.
require 'json'
require 'erb'

Warning[:experimental] = false
$stdout.sync = true

def probe(size)
  [('x' * size), caller_locations(0).map { |at| [at.path.to_s, at.lineno, at.label] }]
end

KEPT = []
# Each size is its own, so that the test can find the block.
def keep(name, probed = probe(1_000_000 + 1000 * KEPT.size))
  block, frames = probed
  KEPT << block
  puts JSON.generate(name: name, pid: Process.pid, size: block.size, frames: frames)
end

class Shop
  keep 'class body'

  def initialize = keep('initialize')
  define_method(:defined) { keep 'define_method' }
  def method_missing(*) = keep('method_missing')
  def größe = keep('wide name')

  def failing
    Integer('x')
  rescue ArgumentError
    keep 'rescue'
  end
end

def descend(depth, &work)
  depth.zero? ? yield : [depth].each { descend(depth - 1, &work) }
end

shop = Shop.new
shop.defined
shop.unknown
shop.größe
shop.failing
[1].each { [2].map { keep 'blocks' } }
descend(40) { keep 'deep' }
Thread.new { keep 'thread' }.join
Fiber.new { Fiber.new { keep 'inner fiber' }.resume }.resume
Enumerator.new { |out| out << keep('enumerator') }.next
ERB.new("\n<% keep 'template' %>").tap { |erb| erb.filename = 'page.erb' }.result
# An extension's frames lie between Ruby's.
JSON.generate([Class.new { def to_json(*) = (keep('callback') || '1') }.new])

# The table of lines has three forms, by the position in the method.
[0, 7, 30, 200, 1500].each do |lines|
  eval("def long_#{lines}\n#{"rand(2)\n" * lines}keep 'long'\nrand(2)\nend", binding, 'long.rb', 10)
  send("long_#{lines}")
end

# Code that is freed passes its addresses on.
30.times do |number|
  eval("proc { keep 'generated' }", binding, "made_#{number}.rb", number + 1).call
  GC.start
end

def hot(is_last)
  text = 'y' * 800
  keep 'compiled' if is_last
  text
end
300.times { |number| hot(number == 299) }

def moved = keep('compacted')
Array.new(20_000) { Object.new }
GC.compact
moved

IO.pipe do |reader, writer|
  fork { keep('child') || writer.puts || sleep }
  reader.gets
end
keep 'ractor', Ractor.new { probe(3_000_000) }.then { |r| r.respond_to?(:value) ? r.value : r.take }
# The profile must be taken before the interpreter frees its objects.
at_exit { keep('at_exit') || puts('{}') || sleep }
