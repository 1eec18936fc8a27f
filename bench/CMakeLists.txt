jostle_program(jostle-limit PCH tensor_pch SOURCES limit.cpp LINKS jostle_graph jostle_worker)
