# Keeps strings, arrays and small objects, and sleeps. It prints ObjectSpace's
# bytes for each line, outside the slots of the objects themselves.
require 'json'
require 'objspace'

Visit = Struct.new(:number, :page)

def pages = Array.new(4000) { |number| 'p' * (2000 + number * 4) }
def columns = Array.new(1500) { |number| Array.new(1000 + number, 0) }
def log = 3000.times.inject(+'') { |text, _| text << 'l' * 5000 }
def visits = Array.new(800_000) { |number| Visit.new(number) }

$kept = ObjectSpace.trace_object_allocations { [pages, columns, log] }
GC.start
bytes = Hash.new(0)
ObjectSpace.each_object do |object|
  next unless ObjectSpace.allocation_sourcefile(object) == __FILE__

  bytes[ObjectSpace.allocation_sourceline(object)] += ObjectSpace.memsize_of(object) - 40
end
$visits = visits
GC.start
puts JSON.generate(bytes)
$stdout.flush
sleep
